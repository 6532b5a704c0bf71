//! The commands and code of the README and the guides, as they are written there.
//!
//! The guide to coding CLIs is followed in `hook`, and each client's tests follow its own guide.

use std::fs;

use serde_json::json;
use stepgate_testkit::fake::{FakeProvider, FakeReply, Protocol};

use super::{Page, root};
use crate::serve::Served;
use crate::support::{Host, Project, Terminal, Upstream};

fn toml_at(path: &str) -> serde_json::Value {
    toml::from_str(&fs::read_to_string(root().join(path)).unwrap()).unwrap()
}

/// An example that is run by name. Each has a test of its own.
#[track_caller]
fn example(page: &mut Page) {
    let [name] = page.commands("cargo run -p stepgate-examples --example ");
    let manifest = toml_at("examples/library/Cargo.toml");
    let mut examples = manifest["example"].as_array().unwrap().iter();
    assert!(
        examples.any(|it| *it == json!({"name": name, "test": true})),
        "{name}"
    );
}

#[test]
fn the_readmes_commands_are_those_that_are_tested() {
    let mut page = Page::at("README.md");
    example(&mut page);
    // The example's own test compares this output.
    page.block("text");
    for script in [".ci/run", ".github/workflows/release.yml"] {
        let script = fs::read_to_string(root().join(script)).unwrap();
        assert!(script.contains(page.block("sh").trim()));
    }
    // `cargo xtask outside install` installs it.
    let [folder] = page.commands("cargo install --locked --path ");
    assert_eq!(
        toml_at(&format!("{folder}/Cargo.toml"))["package"]["name"],
        "stepgate"
    );
    page.finish();
}

/// `cargo xtask outside` runs those examples, each in a project of its own.
#[test]
fn the_programs_are_examples_and_the_paths_lead_to_their_crates() {
    let mut page = Page::guide("rust");
    let manifest: serde_json::Value = toml::from_str(&page.block("toml")).unwrap();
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
        assert_eq!(page.block("rust"), example.split_once("\n\n").unwrap().1);
    }
    example(&mut page);
    page.finish();
}

#[test]
fn the_example_refunds_once_and_a_new_folder_gets_an_agent_a_rule_a_check_and_a_console() {
    let (mut page, clone) = (Page::guide("agent"), Project::empty());
    clone.copy_in(&root().join("examples/refunds"), "examples/refunds");
    let [run] = page.commands("stepgate ");
    Terminal::open(&clone.command(&run))
        .expect("✓ lookup_order")
        .expect("✗ delete_order denied")
        .answer("Approve refund?", "y")
        .exits(0);
    assert_eq!(
        clone.read("examples/refunds/ledger.jsonl").lines().count(),
        1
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
    let [init, run, list] = page.commands("stepgate ");
    let note = || {
        Terminal::open(&project.command(&run))
            .answer("Approve save_note?", "y")
            .exits(0)
    };
    project.run(&init).exits(0);
    note();
    project.run(&list).exits(0).prints("completed");

    project.append(&page.block("toml"));
    project
        .run("check")
        .exits(0)
        .prints("short-notes")
        .prints("noted");
    note();
    assert_eq!(project.read("notes.jsonl").matches("Milk").count(), 2);

    let [recheck, serve] = page.commands("stepgate ");
    project.run(&recheck).exits(0);
    Served::by(project.spawn(&format!("{serve} --listen 0")));
    page.finish();
}

#[test]
fn a_hosts_server_is_put_behind_the_proxy() {
    let (mut page, upstream) = (Page::guide("mcp-host"), Upstream::new());
    let home = Project::empty();
    let project = Project::empty().with_variable("HOME", home.path(""));
    let server: serde_json::Value = toml::from_str(&upstream.url()).unwrap();
    home.write(
        ".cursor/mcp.json",
        json!({"mcpServers": {"s": server}}).to_string(),
    );

    let [[init], [watch], [calls], [undo]] = [(); 4].map(|()| page.commands("stepgate "));
    let original = home.read(".cursor/mcp.json");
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
    project.run(&calls).exits(0).prints("approved by operator");
    project.run(&undo).exits(0);
    assert_eq!(home.read(".cursor/mcp.json"), original);
    page.finish();
}
