//! `init --from` on each host's files, in a home folder of the test's own.

use std::os::unix::fs::PermissionsExt;
use std::process::Command;

use serde_json::{Value, json};

use crate::support::{Finished, Host, Process, Project, Upstream};

pub(super) const CONFIG: &str = ".config/stepgate/stepgate.toml";

/// A home folder with the project `shop`, and a server for its hosts.
pub(super) struct Machine {
    pub(super) home: Project,
    pub(super) upstream: Upstream,
}

impl Machine {
    pub(super) fn new() -> Self {
        let home = Project::empty();
        let folder = home.path("").canonicalize().unwrap();
        home.write("shop/readme", "");
        Self {
            home: home.with_variable("HOME", folder),
            upstream: Upstream::new(),
        }
    }

    pub(super) fn path(&self, file: &str) -> String {
        let home = self.home.path("").canonicalize().unwrap();
        home.join(file).to_str().unwrap().to_owned()
    }

    /// The entry of a local server that runs `first`.
    pub(super) fn local(&self, first: &str) -> Value {
        let keys: Value = toml::from_str(&self.upstream.command(first)).unwrap();
        json!({"command": "bash", "args": ["-c", keys["command"][2]]})
    }

    pub(super) fn remote(&self) -> Value {
        toml::from_str(&self.upstream.url()).unwrap()
    }

    pub(super) fn write(&self, file: &str, content: Value) {
        self.home.write(file, format!("{content:#}\n"));
    }

    pub(super) fn read(&self, file: &str) -> Value {
        let text = self.home.read(file);
        if file.ends_with(".toml") {
            toml::from_str(&text).unwrap()
        } else {
            text.parse().unwrap()
        }
    }

    /// A command in the project's folder.
    pub(super) fn command(&self, args: &str) -> Command {
        let mut command = self.home.command(args);
        command.current_dir(self.path("shop"));
        command
    }

    pub(super) fn run(&self, args: &str) -> Finished {
        Process::spawn(&mut self.command(args)).finish()
    }

    /// A host that has started a proxy's `entry`.
    pub(super) fn host(&self, entry: &Value) -> Host {
        let args = entry["args"].as_array().unwrap().iter();
        Host::by({
            let mut command = self.command("");
            command.args(args.map(|arg| arg.as_str().unwrap()));
            command
        })
    }

    /// The names of the servers whose tools the proxy of `entry` offers.
    fn servers_behind(&self, entry: &Value) -> Vec<String> {
        let tools = self.host(entry).tools();
        let server = |tool: &String| tool.strip_suffix("_read").map(str::to_owned);
        tools.iter().filter_map(server).collect()
    }
}

pub(super) fn with(mut entry: Value, more: Value) -> Value {
    let more = more.as_object().unwrap().clone();
    entry.as_object_mut().unwrap().extend(more);
    entry
}

pub(super) fn names(list: &Value) -> Vec<&str> {
    let list = list.as_object().unwrap();
    list.keys().map(String::as_str).collect()
}

#[track_caller]
pub(super) fn assert_left_out(done: &Finished, server: &str, why: &str) {
    let left = format!("`{server}` is left out");
    let is_told = |line: &str| line.contains(&left) && line.contains(why);
    assert!(done.stderr.lines().any(is_told), "{}", done.stderr);
}

#[test]
fn every_host_is_found_and_gets_a_proxy_with_only_its_own_servers() {
    let machine = Machine::new();
    let files = [
        (".claude.json", "mcpServers", "stepgate"),
        (
            ".codeium/windsurf/mcp_config.json",
            "mcpServers",
            "stepgate",
        ),
        (
            ".config/Claude/claude_desktop_config.json",
            "mcpServers",
            "stepgate",
        ),
        (".config/Code/User/mcp.json", "servers", "stepgate"),
        (".config/zed/settings.json", "context_servers", "stepgate"),
        (".copilot/mcp-config.json", "mcpServers", "stepgate"),
        (".cursor/mcp.json", "mcpServers", "stepgate"),
        (".gemini/settings.json", "mcpServers", "stepgate"),
        (
            "Library/Application Support/Claude/claude_desktop_config.json",
            "mcpServers",
            "stepgate",
        ),
        ("shop/.mcp.json", "mcpServers", "sg-repo"),
        ("shop/.vscode/mcp.json", "servers", "sg-proj"),
    ];
    for (number, (file, key, _)) in files.iter().enumerate() {
        machine.write(
            file,
            json!({*key: {format!("s{number}"): machine.remote()}}),
        );
    }
    machine.run("init --from --yes").exits(0);

    for (number, (file, key, proxy)) in files.iter().enumerate() {
        let list = &machine.read(file)[key];
        assert_eq!(names(list), [*proxy], "{file}");
        assert_eq!(machine.servers_behind(&list[proxy]), [format!("s{number}")]);
    }
    // One command sees what waits in any of them.
    let mut cursor = machine.host(&machine.read(".cursor/mcp.json")["mcpServers"]["stepgate"]);
    cursor.expect("s6_pay", &json!({}), "PENDING_APPROVAL");
    assert_eq!(machine.run("approvals --json").json()[0]["tool"], "s6_pay");
    machine
        .run("init --from --yes")
        .exits(0)
        .tells("already has the proxy");
}

#[test]
fn each_project_of_claude_code_keeps_its_servers_and_its_folder() {
    let machine = Machine::new();
    machine.home.write("blog/readme", "");
    let [shop, blog, gone] = ["shop", "blog", "gone"].map(|name| machine.path(name));
    let of_project =
        |name: &str| json!({"mcpServers": {name: machine.local(&format!(": >{name}"))}});
    let projects =
        json!({&shop: of_project("cart"), &blog: of_project("posts"), gone: of_project("old")});
    let file = json!({"mcpServers": {"mine": machine.remote()}, "projects": projects});
    machine.write(".claude.json", file);
    let done = machine.run("init --from --yes").exits(0);

    assert_left_out(&done, "old", "folder is gone");
    let file = machine.read(".claude.json");
    assert_eq!(
        machine.servers_behind(&file["mcpServers"]["stepgate"]),
        ["mine"]
    );
    for (project, server) in [(shop, "cart"), (blog, "posts")] {
        let entry = &file["projects"][&project]["mcpServers"]["sg-local"];
        assert_eq!(machine.servers_behind(entry), [server]);
        assert!(std::path::Path::new(&project).join(server).exists());
    }
}

#[test]
fn what_claude_code_denies_disables_or_hides_is_not_offered() {
    let machine = Machine::new();
    let (remote, started) = (machine.remote(), machine.local(": >~/started"));
    let shop = json!({
        "mcpServers": {"db": started},
        "disabledMcpServers": ["off"],
        "disabledMcpjsonServers": ["refused"],
    });
    let own = json!({"s": remote, "off": started, "denied": started, "db": remote});
    let file = json!({"mcpServers": own, "projects": {machine.path("shop"): shop}});
    machine.write(".claude.json", file);
    machine.write(
        "shop/.mcp.json",
        json!({"mcpServers": {"refused": started}}),
    );
    let deny = json!({"permissions": {"deny": ["mcp__s__pay", "mcp__denied"]}});
    machine.write(".claude/settings.json", deny);
    let done = machine.run("init --from --yes").exits(0);

    assert_left_out(&done, "off", "disabledMcpServers");
    assert_left_out(&done, "refused", "disabledMcpjsonServers");
    assert_left_out(&done, "denied", "permissions.deny");
    assert_left_out(&done, "db", "another server of that name");
    assert!(!machine.home.path("started").exists());
    let list = &machine.read(".claude.json")["mcpServers"];
    assert_eq!(names(list), ["db", "denied", "off", "stepgate"]);
    machine.run("mcp pin --yes").exits(0);
    let offered = machine.host(&list["stepgate"]).tools();
    assert_eq!(offered, ["s_read", "s_write", "gate_status"]);
}

#[test]
fn codex_keeps_its_variables_tokens_timeouts_and_lists_of_tools() {
    let mut machine = Machine::new();
    machine.home = machine.home.with_variable("TOKEN", "hunter2");
    let keys = json!({"env_vars": ["TOKEN"], "tool_timeout_sec": 300, "enabled_tools": ["read", "pay"], "disabled_tools": ["pay"]});
    let servers = json!({
        "near": with(machine.local("echo $TOKEN >~/given"), keys),
        "far": with(machine.remote(), json!({"bearer_token_env_var": "TOKEN", "required": true})),
        "unset": with(machine.remote(), json!({"bearer_token_env_var": "OTHER"})),
    });
    let text = toml::to_string(&json!({"mcp_servers": servers})).unwrap();
    machine.home.write(".codex/config.toml", text);
    let done = machine.run("init --from --yes").exits(0);

    assert_left_out(&done, "unset", "not set");
    done.tells("`far` is taken without its `required`");
    assert_eq!(machine.home.read("given"), "hunter2\n");
    let sent = machine.upstream.seen().authorization.clone();
    assert_eq!(sent.as_deref(), Some("Bearer hunter2"));
    let near = &machine.read(CONFIG)["mcp"]["near"];
    assert_eq!(names(&near["tools"]), ["read"]);
    assert_eq!(near["timeout"], "5m");
    let proxy = &machine.read(".codex/config.toml")["mcp_servers"]["stepgate"];
    assert_eq!(proxy["env_vars"], json!(["TOKEN"]));
    assert_eq!(proxy["tool_timeout_sec"], 300);
    assert_eq!(proxy.get("env"), None);
}

#[test]
fn gemini_starts_the_proxy_and_none_of_the_servers_that_it_excludes() {
    let mut machine = Machine::new();
    machine.home = machine.home.with_variable("KEY", "hunter2");
    let env = json!({"env": {"A": "$KEY", "B": "pa$$word"}});
    let servers = json!({
        "s": with(machine.local("printenv A B >~/given"), env),
        "web": {"httpUrl": machine.remote()["url"], "excludeTools": ["pay"]},
        "excluded": machine.remote(),
        "unlisted": machine.remote(),
        "Off": machine.remote(),
    });
    let mcp = json!({"allowed": ["s", "web", "excluded", "Off"], "excluded": ["excluded"]});
    let settings = json!({"mcp": mcp, "mcpServers": servers});
    machine.write(".gemini/settings.json", settings.clone());
    machine.write(
        ".gemini/mcp-server-enablement.json",
        json!({"off": {"enabled": false}}),
    );
    let done = machine.run("init --from --yes").exits(0);

    assert_left_out(&done, "excluded", "mcp.excluded");
    assert_left_out(&done, "unlisted", "mcp.allowed");
    assert_left_out(&done, "Off", "mcp disable");
    assert_eq!(machine.home.read("given"), "hunter2\npa$$word\n");
    assert_eq!(
        names(&machine.read(CONFIG)["mcp"]["web"]["tools"]),
        ["read", "write"]
    );
    let rewritten = machine.read(".gemini/settings.json");
    assert_eq!(rewritten["mcp"]["allowed"][4], "stepgate");

    let edit = json!({"theme": "dark"});
    machine.write(".gemini/settings.json", with(rewritten, edit.clone()));
    machine.run("init --undo").exits(0);
    assert_eq!(machine.read(".gemini/settings.json"), with(settings, edit));
}

#[test]
fn vs_code_keeps_its_env_file_and_folder_and_its_sandboxed_server() {
    let machine = Machine::new();
    machine.home.write("shop/api/readme", "");
    machine.home.write("shop/.env", "A=pa$$word\r\nB=file\r\n");
    let keys = json!({"cwd": "${workspaceFolder}/api", "envFile": "${workspaceFolder}/.env", "env": {"B": "entry"}});
    let servers = json!({
        "s": with(machine.local("echo $A $B >given"), keys),
        "boxed": with(machine.local(": >~/started"), json!({"sandboxEnabled": true})),
    });
    machine.write("shop/.vscode/mcp.json", json!({"servers": servers}));
    let done = machine.run("init --from --yes").exits(0);

    assert_left_out(&done, "boxed", "sandboxEnabled");
    assert!(!machine.home.path("started").exists());
    assert_eq!(machine.home.read("shop/api/given"), "pa$$word entry\n");
    let list = &machine.read("shop/.vscode/mcp.json")["servers"];
    assert_eq!(list["boxed"], servers["boxed"]);
}

#[test]
fn a_timeout_is_read_in_its_hosts_unit_and_the_host_waits_as_long_for_the_proxy() {
    for (file, key, stated, timeout, for_proxy) in [
        (
            ".gemini/settings.json",
            "mcpServers",
            json!(900_000),
            "15m",
            json!(900_000),
        ),
        (
            ".gemini/settings.json",
            "mcpServers",
            json!(3000),
            "3s",
            Value::Null,
        ),
        (
            ".gemini/settings.json",
            "mcpServers",
            Value::Null,
            "10m",
            Value::Null,
        ),
        (
            ".claude.json",
            "mcpServers",
            json!(600_000),
            "10m",
            Value::Null,
        ),
        (
            ".config/zed/settings.json",
            "context_servers",
            json!(7200),
            "2h",
            json!(7200),
        ),
        ("cline.json", "mcpServers", json!(1800), "30m", json!(1800)),
        (
            "other.json",
            "mcpServers",
            json!(600_000),
            "10m",
            json!(600_000),
        ),
    ] {
        let machine = Machine::new();
        let entry = with(machine.remote(), json!({"timeout": stated}));
        machine.write(file, json!({key: {"s": entry}}));
        let done = machine
            .run(&format!("init --user --from ../{file}"))
            .exits(0);
        assert_eq!(
            machine.read(CONFIG)["mcp"]["s"]["timeout"],
            timeout,
            "{file}"
        );
        assert_eq!(done.json()[key]["stepgate"]["timeout"], for_proxy, "{file}");
        machine.run("mcp pin").exits(0);
    }
}

#[test]
fn an_oauth_client_goes_to_the_config_and_its_secret_does_not() {
    let clients = [
        json!({"oauth": {"clientId": "id", "clientSecret": "hunter2", "scopes": "a b", "callbackPort": 7777}}),
        json!({"oauth": {"clientId": "id", "clientSecret": "hunter2", "scopes": ["a", "b"], "redirectUri": "http://localhost:7777/back"}}),
        json!({"auth": {"CLIENT_ID": "${env:USER_ID}", "CLIENT_SECRET": "hunter2", "scopes": ["a", "b"], "callback_port": 7777}}),
    ];
    for client in clients {
        let mut machine = Machine::new();
        machine.home = machine.home.with_variable("USER_ID", "id");
        let file = json!({"mcpServers": {"s": with(machine.remote(), client)}});
        machine.write(".cursor/mcp.json", file);
        let done = machine.run("init --from").exits(0);

        let table = json!({"client_id": "id", "scopes": ["a", "b"], "port": 7777});
        assert_eq!(machine.read(CONFIG)["mcp"]["s"]["oauth"], table);
        assert!(!(machine.home.read(CONFIG) + &done.stdout + &done.stderr).contains("hunter2"));
        let private = ".config/stepgate/stepgate.servers.json";
        let kept = &machine.read(private)["mcpServers"]["s"]["oauth"];
        assert_eq!(kept["clientSecret"], "hunter2");
        let mode = machine
            .home
            .path(private)
            .metadata()
            .unwrap()
            .permissions()
            .mode();
        assert_eq!(mode & 0o777, 0o600);
    }
}

#[test]
fn a_server_on_the_projects_folder_gets_a_config_outside_it() {
    let machine = Machine::new();
    let mut entry = machine.local("");
    entry["args"].as_array_mut().unwrap().push(".".into());
    machine.write("shop/.mcp.json", json!({"mcpServers": {"files": entry}}));
    machine.run("init --from .mcp.json --yes").exits(0);

    assert!(!machine.home.path("shop/stepgate.toml").exists());
    let table = &machine.read(CONFIG)["mcp"]["files"];
    assert_eq!([&table["resources"], &table["prompts"]], [true, true]);
    let proxy = &machine.read("shop/.mcp.json")["mcpServers"]["sg-repo"];
    assert_eq!(machine.servers_behind(proxy), ["files"]);
}

#[test]
fn a_broken_file_is_named_and_the_other_hosts_are_set_up() {
    let machine = Machine::new();
    machine.run("init --from").exits(2).tells("no host");
    machine
        .home
        .write(".codex/config.toml", "a = 1\nkey = hunter2\n");
    machine
        .home
        .write(".claude.json", "{\n\"a\": 1\n\"key\": \"hunter2\"}");
    let zed = json!({
        "old": {"command": {"path": "bash", "args": machine.local("")["args"]}},
        "extension": {"settings": {"key": "hunter2"}},
    });
    machine.write(".config/zed/settings.json", json!({"context_servers": zed}));
    let done = machine.run("init --from --yes").exits(1);

    assert_left_out(&done, "extension", "neither a `command` nor a `url`");
    assert!(!done.stderr.contains("hunter2"));
    done.tells("config.toml: line 2 is not valid TOML")
        .tells("is not valid JSON");
    let list = &machine.read(".config/zed/settings.json")["context_servers"];
    assert_eq!(machine.servers_behind(&list["stepgate"]), ["old"]);
}

#[test]
fn a_value_of_the_wrong_kind_is_named_and_never_taken_for_a_default() {
    let machine = Machine::new();
    let remote = |keys| with(machine.remote(), keys);
    let servers = json!({
        "s": remote(json!({"timeout": "120"})),
        "off": remote(json!({"enabled": "false"})),
        "slow": remote(json!({"timeout": "hunter2"})),
        "few": remote(json!({"excludeTools": "pay"})),
    });
    machine.write(".cursor/mcp.json", json!({"mcpServers": servers}));
    let done = machine.run("init --from").exits(0);

    for (server, key) in [
        ("off", "`enabled`"),
        ("slow", "`timeout`"),
        ("few", "`excludeTools`"),
    ] {
        assert_left_out(&done, server, key);
    }
    assert!(!done.stderr.contains("hunter2"));
    assert_eq!(machine.read(CONFIG)["mcp"]["s"]["timeout"], "2m");
}

#[test]
fn a_server_of_every_project_runs_in_the_one_that_is_open() {
    let machine = Machine::new();
    let open = json!({"cwd": "${workspaceFolder}"});
    let servers = json!({"s": machine.local(": >s"), "t": with(machine.local(": >t"), open)});
    machine.write(".config/Code/User/mcp.json", json!({"servers": servers}));
    machine.run("init --from --yes").exits(0);

    let proxy_in = |project| {
        machine.home.write(&format!("{project}/readme"), "");
        let mut proxy = machine.command("proxy");
        proxy.current_dir(machine.path(project));
        Host::by(proxy)
    };
    proxy_in("shop").expect("s_pay", &json!({}), "PENDING_APPROVAL");
    let asked = machine.run("approvals --json").json()[0].take();
    let approve = format!("approve {} --hash {}", asked["run"], asked["hash"]);
    machine.run(&approve).exits(0);

    let mut blog = proxy_in("blog");
    assert_eq!(blog.tools().len(), 7);
    blog.expect("s_pay", &json!({}), "PENDING_APPROVAL");
    assert!(machine.home.path("blog/s").exists() && machine.home.path("blog/t").exists());
}
