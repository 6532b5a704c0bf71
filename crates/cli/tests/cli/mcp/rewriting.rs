//! `init --from` rewriting a host's file, and `init --undo`.

use std::fs::{self, Permissions};
use std::os::unix::fs::{PermissionsExt, symlink};

use serde_json::json;

use super::hosts::{CONFIG, Machine, names, with};
use crate::support::Terminal;

const CURSOR: &str = ".cursor/mcp.json";
const CODEX: &str = ".codex/config.toml";

fn with_cursor() -> Machine {
    let machine = Machine::new();
    let servers = json!({"s": machine.local(": >~/started")});
    machine.write(CURSOR, json!({"mcpServers": servers}));
    machine
}

#[test]
fn three_enters_put_a_host_behind_the_proxy() {
    let machine = with_cursor();
    Terminal::open(&machine.command("init --from"))
        .answer("Start these servers", "")
        .expect("pay")
        .answer("Accept?", "")
        .answer("Rewrite", "")
        .expect("init --undo")
        .exits(0);
    let mut host = machine.host(&machine.read(CURSOR)["mcpServers"]["stepgate"]);
    assert_eq!(host.tools(), ["s_pay", "s_read", "s_write", "gate_status"]);
}

#[test]
fn nothing_is_started_or_rewritten_unless_somebody_agrees() {
    let machine = with_cursor();
    let original = machine.home.read(CURSOR);
    let init = || Terminal::open(&machine.command("init --from"));
    init().answer("Start these servers", "n").exits(1);
    assert!(!machine.home.path(CONFIG).exists());
    machine.run("init --from").exits(0).prints("\"stepgate\"");
    assert!(!machine.home.path("started").exists());

    init().answer("Start", "").answer("Accept?", "q").exits(1);
    assert_eq!(machine.read(CONFIG)["mcp"]["s"].get("tools"), None);
    init()
        .answer("Start", "")
        .answer("Accept?", "")
        .answer("Rewrite", "n")
        .expect("put this in place of s:")
        .exits(0);
    assert_eq!(machine.home.read(CURSOR), original);
}

#[test]
fn a_person_chooses_among_the_hosts() {
    let machine = with_cursor();
    machine.write(
        ".claude.json",
        json!({"mcpServers": {"t": machine.remote()}}),
    );
    Terminal::open(&machine.command("init --from"))
        .expect("1  Claude Code")
        .answer("Start", "3")
        .answer("Start", "1")
        .answer("Accept?", "")
        .answer("Rewrite", "")
        .exits(0);
    assert_eq!(
        names(&machine.read(".claude.json")["mcpServers"]),
        ["stepgate"]
    );
    assert!(!machine.home.path("started").exists());
}

#[test]
fn the_rest_of_a_json_file_is_kept_and_undo_keeps_later_edits() {
    let machine = Machine::new();
    let entry = format!("{{ /* ours */ \"url\":   {} }}", machine.remote()["url"]);
    let head =
        "\u{feff}// Mine.\r\n{\r\n\t\"z\": 1.50,  \"a\": \"\\u00e9\",\r\n\t\"mcpServers\": {\r\n";
    let off = "\t\t// Later.\r\n\t\t\"off\": {\"disabled\": true},\r\n";
    let tail = "\t},\r\n} // End.";
    let original = format!("{head}\t\t// About s.\r\n\t\t\"s\": {entry},\r\n{off}{tail}");
    machine.home.write("dotfiles/mcp.json", &original);
    let (real, link) = (
        machine.home.path("dotfiles/mcp.json"),
        machine.home.path(CURSOR),
    );
    fs::set_permissions(&real, Permissions::from_mode(0o640)).unwrap();
    fs::create_dir(link.parent().unwrap()).unwrap();
    symlink(&real, &link).unwrap();

    let done = machine.run("init --from --yes --json").exits(0).json();
    let rewritten = machine.home.read(CURSOR);
    assert!(
        rewritten.starts_with(head) && rewritten.ends_with(tail),
        "{rewritten}"
    );
    assert!(
        rewritten.contains(off) && rewritten.contains("// About s."),
        "{rewritten}"
    );
    assert!(!rewritten.contains("url") && link.is_symlink());
    let backup = done["rewritten"][0]["backup"].as_str().unwrap();
    assert_eq!(fs::read_to_string(backup).unwrap(), original);
    let mode = |file| fs::metadata(file).unwrap().permissions().mode() & 0o777;
    assert_eq!([mode(backup), mode(real.to_str().unwrap())], [0o600, 0o640]);
    machine.run("init --undo").exits(0).prints("Restored s");
    assert_eq!(machine.home.read(CURSOR), original);
    machine.run("init --undo").exits(1).tells("nothing to undo");

    machine.run("init --from --yes").exits(0);
    machine.home.edit(CURSOR, "1.50", "2.50");
    machine.run("init --undo").exits(0);
    let restored = machine.home.read(CURSOR);
    assert!(
        restored.contains("2.50") && restored.contains(&entry),
        "{restored}"
    );
    assert!(!restored.contains("stepgate"), "{restored}");
}

#[test]
fn the_rest_of_a_toml_file_is_kept_and_undo_keeps_later_edits() {
    let machine = Machine::new();
    let head = "# Mine.\r\nmodel   = 'a' # Fast.\r\n";
    let table = format!("[mcp_servers.s]\r\n{}\r\n", machine.upstream.url());
    let headers = "\r\n[mcp_servers.s.http_headers]\r\nKey = 'k'\r\n";
    let tail = "\r\n# Trusted.\r\n[projects.\"/srv\"]\r\ntrust_level = \"trusted\"\r\n";
    let original = format!("{head}\r\n# web_search = true\r\n{table}{headers}{tail}");
    machine.home.write(CODEX, &original);
    let content = machine.read(CODEX);

    machine.run("init --from --yes").exits(0);
    let rewritten = machine.home.read(CODEX);
    assert!(
        rewritten.starts_with(head) && rewritten.ends_with(tail),
        "{rewritten}"
    );
    assert!(rewritten.contains("# web_search = true\r\n"), "{rewritten}");
    assert_eq!(names(&machine.read(CODEX)["mcp_servers"]), ["stepgate"]);

    machine.home.edit(CODEX, "# Fast.", "# Slow.");
    machine.run("init --undo").exits(0);
    assert_eq!(machine.read(CODEX), content);
    let restored = machine.home.read(CODEX);
    assert!(
        restored.contains("# Slow.") && restored.contains(&table),
        "{restored}"
    );
    assert_eq!(restored.matches("# web_search").count(), 1, "{restored}");
}

#[test]
fn a_server_that_is_down_stays_in_the_host_until_a_later_init_moves_it() {
    let machine = Machine::new();
    let servers = json!({"s": machine.remote(), "late": machine.local("test -e ~/up || exit")});
    machine.write(CURSOR, json!({"mcpServers": servers}));
    let original = machine.home.read(CURSOR);
    machine
        .run("init --from --yes")
        .exits(1)
        .tells("`late` stays in");
    let list = &machine.read(CURSOR)["mcpServers"];
    assert_eq!(names(list), ["late", "stepgate"]);
    let offered = machine.host(&list["stepgate"]).tools();
    assert_eq!(offered, ["s_pay", "s_read", "s_write", "gate_status"]);

    machine.home.write("up", "");
    machine.home.edit(CONFIG, "[notify]", "# Mine.\n[notify]");
    machine
        .run("init --from ../.cursor/mcp.json --yes")
        .exits(0);
    let list = &machine.read(CURSOR)["mcpServers"];
    assert_eq!(names(list), ["stepgate"]);
    assert_eq!(machine.host(&list["stepgate"]).tools().len(), 7);
    assert!(machine.home.read(CONFIG).contains("# Mine."));

    machine.run("init --undo").exits(0);
    assert_eq!(machine.home.read(CURSOR), original);
}

#[test]
fn what_a_host_writes_during_the_questions_is_not_lost() {
    for (old, new, exit) in [("{\n", "{\"starts\": 2,\n", 0), ("\"bash\"", "\"zsh\"", 1)] {
        let machine = with_cursor();
        let mut person = Terminal::open(&machine.command("init --from"));
        person.answer("Start", "").expect("Accept?");
        let edited = machine.home.read(CURSOR).replacen(old, new, 1);
        machine.home.write(CURSOR, edited);
        person.press("\n").answer("Rewrite", "").exits(exit);
        assert!(
            machine
                .home
                .read(CURSOR)
                .contains(new.trim_start_matches('{').trim())
        );
    }
}

#[test]
fn a_host_is_not_pointed_at_a_proxy_that_would_not_start() {
    let machine = with_cursor();
    let original = machine.home.read(CURSOR);
    fs::set_permissions(machine.home.path(""), Permissions::from_mode(0o777)).unwrap();
    machine
        .run("init --from --yes")
        .exits(1)
        .tells("chmod go-w");
    assert_eq!(machine.home.read(CURSOR), original);
}

#[test]
fn a_server_that_only_the_host_can_start_does_not_stop_the_proxy() {
    let machine = Machine::new();
    let asking = with(machine.local(""), json!({"env": {"KEY": "${input:key}"}}));
    let servers = json!({"s": machine.remote(), "asking": asking});
    machine.write(CURSOR, json!({"mcpServers": servers}));
    let done = machine.run("init --from --yes").exits(1);
    let done = done.tells("`${input:key}`").tells("set MCP_INPUT_KEY_");
    assert!(!done.stderr.contains(", line "), "{}", done.stderr);

    let list = &machine.read(CURSOR)["mcpServers"];
    assert_eq!(list["asking"], asking);
    assert_eq!(list["stepgate"].get("env"), None);
    assert_eq!(machine.host(&list["stepgate"]).tools().len(), 4);
}

#[test]
fn a_server_that_wants_a_login_stays_in_the_host_and_the_command_is_given() {
    let machine = Machine::new();
    let challenge = ([("www-authenticate", "Bearer")], "");
    let refuse = move || async move { (axum::http::StatusCode::UNAUTHORIZED, challenge) };
    let runtime = tokio::runtime::Runtime::new().unwrap();
    let listener = runtime
        .block_on(tokio::net::TcpListener::bind("127.0.0.1:0"))
        .unwrap();
    let url = format!("http://{}/mcp", listener.local_addr().unwrap());
    let routes = axum::Router::new().route("/mcp", axum::routing::post(refuse));
    runtime.spawn(axum::serve(listener, routes).into_future());
    let servers = json!({"s": machine.remote(), "hosted": {"url": url}});
    machine.write(CURSOR, json!({"mcpServers": servers}));

    let done = machine.run("init --from --yes").exits(1);
    let (_, next) = done.stderr.split_once("Next:").unwrap();
    assert!(
        next.contains("mcp login hosted") && next.contains("init --from /"),
        "{next}"
    );
    let list = &machine.read(CURSOR)["mcpServers"];
    assert_eq!(names(list), ["hosted", "stepgate"]);
    assert_eq!(machine.host(&list["stepgate"]).tools().len(), 4);
}
