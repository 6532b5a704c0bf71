//! `init`: what it finds, and the config that it writes.

use std::os::unix::fs::MetadataExt;

use serde_json::json;
use stepgate_testkit::fake::{FakeProvider, FakeReply, FakeServer, Protocol};

use crate::support::{Finished, Process, Project, Upstream};

const KEY: &str = "sk-must-stay-home";

fn ollama_with(models: &[&str]) -> FakeProvider {
    let provider = FakeProvider::builder(Protocol::Ollama).models(models.iter().copied());
    provider.giving([FakeReply::text("Hi.").into()]).unwrap()
}

/// Runs a command on a machine that has `ollama` for its Ollama, and a key in each of `variables`.
fn run_on(project: &Project, ollama: &FakeServer, variables: &[&str], args: &str) -> Finished {
    let mut command = project.command(args);
    command.env("OLLAMA_HOST", ollama.url());
    Process::spawn(command.envs(variables.iter().map(|name| (name, KEY)))).finish()
}

#[test]
fn with_nothing_there_it_writes_a_config_that_checks_and_never_overwrites_one() {
    let (project, down) = (Project::empty(), FakeServer::closed().unwrap());
    project.run("run goal").exits(2).tells("init");
    run_on(&project, &down, &[], "init")
        .exits(0)
        .prints("No model was found")
        .tells("ollama serve")
        .tells("ANTHROPIC_API_KEY is not set");
    project
        .run("check")
        .exits(0)
        .prints("save_note")
        .tells("OPENAI_API_KEY");
    project.run("run goal").exits(2).tells("OPENAI_API_KEY");

    let starter = project.read("stepgate.toml");
    let is_setting = |line: &&str| line.split(' ').nth(1) == Some("=");
    let uncommented = starter
        .lines()
        .map(|line| line.strip_prefix("# ").filter(is_setting).unwrap_or(line));
    let uncommented = uncommented.collect::<Vec<_>>().join("\n");
    project.write("stepgate.toml", &uncommented);
    project.run("check").exits(0);
    run_on(&project, &down, &[], "init")
        .exits(2)
        .tells("already exists");
    assert_eq!(project.read("stepgate.toml"), uncommented);
}

#[test]
fn a_local_model_comes_before_a_key_and_runs_as_written() {
    let (project, ollama) = (Project::empty(), ollama_with(&["small:1b"]));
    let run = |args| run_on(&project, ollama.server(), &["OPENAI_API_KEY"], args);
    let written = run("init --json").exits(0).json();
    assert_eq!(written["providers"][0]["base_url"], ollama.base_url());
    let requests = ollama.server().requests();
    assert!(requests.iter().all(|request| request.method() == "GET"));
    run("init").exits(2).tells("already exists");
    assert_eq!(ollama.server().requests().len(), requests.len());
    run("run goal").exits(0).prints("Hi.");
}

#[test]
fn it_picks_the_best_that_is_there_and_writes_no_key() {
    let both = ["OPENAI_API_KEY", "ANTHROPIC_API_KEY"];
    let unfit = ["nomic-embed-text", "big:120b-cloud"];
    let odd = "a\"\n[tools.x]\\:1b";
    let cases: [(&[&str], &[&str], &str); 6] = [
        (&["new:1b", "qwen3:8b"], &both, "qwen3:8b (ollama)"),
        (&[unfit[0], unfit[1], "old:1b"], &[], "old:1b (ollama)"),
        (&[odd], &[], &format!("{odd} (ollama)")),
        (&unfit, &both, "claude-sonnet-5-5 (anthropic)"),
        (&[], &both[..1], "gpt-6.2-sol (openai-responses)"),
        (&[], &both[1..], "claude-sonnet-5-5 (anthropic)"),
    ];
    for (models, variables, expected) in cases {
        let (project, ollama) = (Project::empty(), ollama_with(models));
        let run = |args| run_on(&project, ollama.server(), variables, args).exits(0);
        let init = run("init");
        let checked = run("check --json").json();
        let [name, provider] =
            ["name", "provider"].map(|key| checked["model"][key].as_str().unwrap());
        assert_eq!(format!("{name} ({provider})"), expected);
        assert_eq!(checked["warnings"].as_array().unwrap().len(), 0);
        assert!(!(init.stdout + &init.stderr + &project.read("stepgate.toml")).contains(KEY));
    }
}

#[test]
fn a_hosted_model_has_a_price_and_an_anthropic_workspace_is_named() {
    let down = FakeServer::closed().unwrap();
    for variables in [
        &["OPENAI_API_KEY"][..],
        &["ANTHROPIC_API_KEY", "ANTHROPIC_WORKSPACE_ID"],
    ] {
        let project = Project::empty();
        run_on(&project, &down, variables, "init").exits(0);
        project.edit("stepgate.toml", "[limits]", "[limits]\nmax_cost = '$1'");
        run_on(&project, &down, variables, "check").exits(0);
        let header = r#"anthropic-workspace-id = "${ANTHROPIC_WORKSPACE_ID}""#;
        assert_eq!(
            project.read("stepgate.toml").contains(header),
            variables.len() == 2
        );
    }
}

#[test]
fn an_ollama_host_that_is_no_address_is_named_and_passed_over() {
    let project = Project::empty();
    Process::spawn(project.command("init").env("OLLAMA_HOST", "no such:thing"))
        .finish()
        .exits(0)
        .tells("correct OLLAMA_HOST");
    project.run("check").exits(0).prints("(openai-responses)");
}

#[test]
fn no_secret_of_a_host_is_written_or_printed_and_the_config_is_its_owners_alone() {
    let project = Project::empty();
    let servers = json!({
        "dsn": {"command": "srv", "args": ["root:hunter2@tcp(db:3306)/shop", "-phunter2", "--pat", "hunter2"]},
        "shell": {"command": "bash", "args": ["-c", "API_KEY=hunter2 npx srv --url https://x.invalid"]},
        "line": {"command": "API_KEY=hunter2 npx srv"},
        "word": {"command": "API_KEY=hunter2"},
        "hook": {"url": "https://x.invalid/hunter2/mcp"},
        "plain": {"url": "http://x.invalid/hunter2", "headers": {"Key": "hunter2"}},
        "broken": {"url": "hunter2"},
    });
    project.write("host.json", json!({"mcpServers": servers}).to_string());
    let done = project.run("init --from host.json").exits(0);
    let all = project.read("stepgate.toml") + &done.stdout + &done.stderr;
    assert!(!all.contains("hunter2"), "{all}");
    done.tells("in place of dsn, hook, shell, word:");
    let mode = project.path("stepgate.toml").metadata().unwrap().mode();
    assert_eq!(mode & 0o777, 0o600);
}

#[test]
fn a_hosts_server_works_from_the_users_config_or_is_left_out_with_the_reason() {
    let (upstream, home, project) = (Upstream::new(), Project::empty(), Project::empty());
    let relay: toml::Table = upstream.command("test -d $1 || exit").parse().unwrap();
    project.write("srv.sh", relay["command"][2].as_str().unwrap());
    project.write("data/a", "");
    let servers = json!({
        "good": {"command": "bash", "args": ["srv.sh", "./data"], "autoApprove": ["pay"]},
        "dashed": {"command": "srv", "env": {"FINE": "v", "my-key": "v"}},
        "filed": {"command": "srv", "envFile": ".env"},
        "home": {"command": "srv", "args": [home.path("")]},
        "named": {"command": "srv", "args": ["${userHome}"]},
        "lost": {"command": "python3", "args": ["lost.py"]},
        "off": {"command": "srv", "enabled": false},
        "open": {"command": "srv", "cwd": "${input:folder}"},
    });
    project.write(".vscode/mcp.json", json!({"servers": servers}).to_string());
    let run = |args| Process::spawn(project.command(args).env("HOME", home.path(""))).finish();

    let done = run("init --user --from .vscode/mcp.json")
        .exits(0)
        .tells("`good` is taken without its `autoApprove`")
        .tells("in place of good:");
    for (server, why) in [
        ("dashed", "`env`"),
        ("filed", "`envFile`"),
        ("home", "an argument leads to"),
        ("named", "an argument leads to"),
        ("lost", "script is not in"),
        ("off", "disabled"),
        ("open", "`cwd`"),
    ] {
        let left = format!("`{server}` is left out");
        let is_told = |line: &str| line.contains(&left) && line.contains(why);
        assert!(done.stderr.lines().any(is_told), "{}", done.stderr);
    }
    let entry = done.json()["servers"]["sg-proj"].take();
    assert_eq!((&entry["type"], entry.get("env")), (&json!("stdio"), None));
    run("mcp pin").exits(0).prints("good: 3 tools");
}

#[test]
fn a_hosts_file_is_toml_whatever_the_case_of_its_ending() {
    let project = Project::empty();
    project.write("HOST.TOML", "[mcp_servers.files]\ncommand = 'serve-files'");
    project.run("init --from HOST.TOML").exits(0);
    assert!(project.read("stepgate.toml").contains("[mcp.files]"));
}
