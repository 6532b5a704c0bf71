//! The README's commands and code, as they are written there.

use std::collections::VecDeque;
use std::fs;

use serde_json::json;
use stepgate_testkit::fake::{FakeProvider, FakeReply, Protocol};

use super::root;
use crate::serve::Served;
use crate::support::{Host, Project, Terminal, Upstream};

/// The fenced blocks of one section. A test must take them all.
struct Section(VecDeque<(String, String)>);

impl Section {
    const ALL: [&str; 6] = [
        "# Stepgate",
        "### As a Rust library",
        "### As a command",
        "### In front of any MCP host",
        "### In a coding CLI",
        "### In your Python or TypeScript agent",
    ];

    fn of(heading: &str) -> Self {
        let readme = fs::read_to_string(root().join("README.md")).unwrap();
        let (mut blocks, mut current) = (VecDeque::new(), "");
        for (index, part) in readme.split("```").enumerate() {
            if index % 2 == 0 {
                current = part
                    .lines()
                    .rfind(|line| line.starts_with('#'))
                    .unwrap_or(current);
                continue;
            }
            assert!(Self::ALL.contains(&current), "no test reads {current}");
            let (language, text) = part.split_once('\n').unwrap();
            blocks.extend((current == heading).then(|| (language.to_owned(), text.to_owned())));
        }
        Self(blocks)
    }

    #[track_caller]
    fn block(&mut self, language: &str) -> String {
        let (found, text) = self.0.pop_front().unwrap();
        assert_eq!(found, language, "{text}");
        text
    }

    /// The next block's commands, each without the `start` that it must have.
    #[track_caller]
    fn commands<const N: usize>(&mut self, start: &str) -> [String; N] {
        let block = self.block("sh");
        let rests = block
            .lines()
            .map(|line| line.strip_prefix(start).expect(line).to_owned());
        Vec::from_iter(rests).try_into().unwrap()
    }

    /// An example that is run by name. Each runs its `main` as a test of its own.
    #[track_caller]
    fn example(&mut self) {
        let [name] = self.commands("cargo run -p stepgate-examples --example ");
        let manifest = toml_at("examples/library/Cargo.toml");
        let mut examples = manifest["example"].as_array().unwrap().iter();
        assert!(
            examples.any(|it| *it == json!({"name": name, "test": true})),
            "{name}"
        );
    }

    #[track_caller]
    fn finish(self) {
        assert_eq!(self.0, []);
    }
}

fn toml_at(path: &str) -> serde_json::Value {
    toml::from_str(&fs::read_to_string(root().join(path)).unwrap()).unwrap()
}

#[test]
fn the_first_command_pays_one_approved_refund() {
    let (mut section, clone) = (Section::of(Section::ALL[0]), Project::empty());
    clone.copy_in(&root().join("examples/refunds"), "examples/refunds");
    let [run] = section.commands("cargo run -- ");
    Terminal::open(&clone.command(&run))
        .expect("✓ lookup_order")
        .expect("✗ delete_order denied")
        .answer("Approve refund?", "y")
        .exits(0);
    assert_eq!(
        clone.read("examples/refunds/ledger.jsonl").lines().count(),
        1
    );
    assert_eq!(
        toml_at("Cargo.toml")["workspace"]["default-members"],
        json!(["crates/cli"])
    );

    let script = fs::read_to_string(root().join(".ci/run")).unwrap();
    assert!(script.contains(section.block("sh").trim()));
    section.finish();
}

/// `cargo xtask outside` runs those examples, each in a project of its own.
#[test]
fn the_programs_are_examples_and_the_paths_lead_to_their_crates() {
    let mut section = Section::of(Section::ALL[1]);
    let manifest: serde_json::Value = toml::from_str(&section.block("toml")).unwrap();
    for (name, entry) in manifest["dependencies"].as_object().unwrap() {
        if let Some(path) = entry["path"].as_str() {
            let folder = path.strip_prefix("../stepgate/").unwrap();
            assert_eq!(
                toml_at(&format!("{folder}/Cargo.toml"))["package"]["name"],
                *name
            );
        }
    }
    for name in ["one_call", "local_model"] {
        let example = root().join(format!("examples/library/examples/{name}.rs"));
        let example = fs::read_to_string(example).unwrap();
        assert_eq!(section.block("rust"), example.split_once("\n\n").unwrap().1);
    }
    section.example();
    section.finish();
}

#[test]
fn a_new_folder_gets_an_agent_a_rule_a_check_and_a_console() {
    let mut section = Section::of(Section::ALL[2]);
    // `cargo xtask outside install` installs it.
    let [folder] = section.commands("cargo install --locked --path ");
    assert_eq!(
        toml_at(&format!("{folder}/Cargo.toml"))["package"]["name"],
        "stepgate"
    );

    let replies = [
        FakeReply::call("save_note", json!({"text": "Milk"})),
        FakeReply::text("Noted."),
    ];
    let ollama = FakeProvider::builder(Protocol::Ollama).models(["qwen3:8b"]);
    let ollama = ollama
        .giving(
            [replies.clone(), replies]
                .concat()
                .into_iter()
                .map(Into::into),
        )
        .unwrap();
    let project = Project::empty().with_variable("OLLAMA_HOST", ollama.server().url());
    let [init, run, list] = section.commands("stepgate ");
    let note = || {
        Terminal::open(&project.command(&run))
            .answer("Approve save_note?", "y")
            .exits(0)
    };
    project.run(&init).exits(0);
    note();
    project.run(&list).exits(0).prints("completed");

    project.append(&section.block("toml"));
    project
        .run("check")
        .exits(0)
        .prints("short-notes")
        .prints("noted");
    note();
    assert_eq!(project.read("notes.jsonl").matches("Milk").count(), 2);

    let [recheck, serve] = section.commands("stepgate ");
    project.run(&recheck).exits(0);
    Served::by(project.spawn(&format!("{serve} --listen 0")));
    section.finish();
}

#[test]
fn a_hosts_server_is_put_behind_the_proxy() {
    let (mut section, upstream) = (Section::of(Section::ALL[3]), Upstream::new());
    let home = Project::empty();
    let project = Project::empty().with_variable("HOME", home.path(""));
    let server: serde_json::Value = toml::from_str(&upstream.url()).unwrap();
    home.write(
        ".cursor/mcp.json",
        json!({"mcpServers": {"s": server}}).to_string(),
    );

    let [init, watch] = section.commands("stepgate ");
    Terminal::open(&project.command(&init))
        .answer("Start these servers", "")
        .answer("Accept?", "")
        .answer("Rewrite", "")
        .exits(0);
    let mut person = Terminal::open(&project.command(&watch));
    person.expect("Waiting for a run, a proxy or a hook");
    let mut host = Host::of(&project);
    let call = host.begin("s_pay", &json!({"amount": 40}));

    person.answer("Approve s_pay?", "y");
    upstream.await_calls(1);
    assert_ne!(host.result(call)["isError"], true);
    section.example();
    section.finish();
}

/// Each client's tests run the first program of its guide. `cargo xtask outside` runs the README's, from
/// the packages.
#[test]
fn the_clients_programs_are_the_first_of_their_guides() {
    let mut section = Section::of(Section::ALL[5]);
    let read = |page: &str| fs::read_to_string(root().join(format!("docs/{page}.md"))).unwrap();
    for command in section.block("sh").lines() {
        assert!(read("clients").contains(command), "{command}");
    }
    for (page, language) in [("python", "python"), ("typescript", "ts")] {
        let first = format!("{language}\n{}", section.block(language));
        assert_eq!(read(page).split("```").nth(1), Some(first.as_str()));
    }
    section.finish();
}

#[test]
fn the_hook_is_installed_and_its_calls_are_watched() {
    let [install, watch] = Section::of("### In a coding CLI").commands("stepgate ");
    let home = Project::empty();
    let path = home.path("");
    let home = home.with_variable("HOME", path);
    home.run(&install).exits(0).prints(&watch);
    Terminal::open(&home.command(&watch))
        .expect("Watching")
        .ctrl_c()
        .exits(0);
}
