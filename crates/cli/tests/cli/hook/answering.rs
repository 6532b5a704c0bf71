//! Passing, denying and waiting.

use super::*;

const HOSTS: [&str; 3] = ["claude", "codex", "gemini"];
const RESET: &str = "git reset --hard";

/// The payloads are what each host sent during `ordinary_moves` of `crates/hook/hosts/main.py`.
#[test]
fn a_recorded_session_of_each_host_passes_in_silence_under_one_vocabulary() {
    for (host, recorded) in [
        ("claude", include_str!("payloads/claude.jsonl")),
        ("codex", include_str!("payloads/codex.jsonl")),
        ("gemini", include_str!("payloads/gemini.jsonl")),
    ] {
        let home = Home::new();
        for line in recorded
            .replace("/home/user/", home.0.path("").to_str().unwrap())
            .lines()
        {
            assert_eq!(
                answer(home.feed(&format!("hook {host}"), line)),
                Value::Null,
                "{line}"
            );
            let event: Value = serde_json::from_str(line).unwrap();
            if ["PreToolUse", "BeforeTool"].contains(&event["hook_event_name"].as_str().unwrap()) {
                let command = event["tool_input"]["command"]
                    .as_str()
                    .filter(|it| !it.starts_with("***"));
                home.sh(command.unwrap_or("mkdir repro; echo case > repro/case.txt"));
            }
        }
        let expected =
            ["shell", "write", "shell", "shell", "shell"].map(|it| format!("{it} completed"));
        assert_eq!(home.calls(), expected, "{host}");
        assert!(!home.project().join("repro").exists());
        home.run("verify").exits(0);
    }
}

#[test]
fn one_policy_serves_every_host() {
    let home = Home::with_config(
        r#"
        [hook]
        off = ["publishing"]
        [[hook.rule]]
        name = "no-deploy"
        outcome = "deny"
        reason = "Deploy from CI."
        commands = ["make deploy"]
        [[policy.rule]]
        name = "use-pnpm"
        tool = "shell"
        when = "args.commands.exists(c, c.program == 'yarn')"
        outcome = "deny"
        reason = "Use pnpm."
        [[policy.rule]]
        name = "frozen"
        tool = "write"
        when = "args.paths.exists(p, p.endsWith('/frozen.sql'))"
        outcome = "deny"
        "#,
    );
    let patch = "*** Begin Patch\n*** Add File: a\n+a\n*** Update File: frozen.sql\n*** End Patch";
    for (host, event, tool, input) in [
        (
            "claude",
            "PreToolUse",
            "Edit",
            json!({"file_path": home.project().join("frozen.sql")}),
        ),
        (
            "codex",
            "PreToolUse",
            "apply_patch",
            json!({"command": patch}),
        ),
        (
            "gemini",
            "BeforeTool",
            "replace",
            json!({"file_path": "frozen.sql"}),
        ),
    ] {
        assert_has(
            &denial(host, home.ask(host, "cd web && env CI=1 yarn add x")),
            "Use pnpm.",
        );
        assert_has(
            &denial(host, home.ask(host, "make -C web deploy")),
            "Deploy from CI (`make -C web deploy`).",
        );
        assert_eq!(answer(home.ask(host, "npm publish")), Value::Null);
        let write = home.event(event, json!({"tool_name": tool, "tool_input": input}));
        assert_has(
            &denial(host, home.feed(&format!("hook {host}"), write)),
            "`frozen` forbids it",
        );
    }
    home.run("check").exits(0);
    home.run("recheck").exits(0);
    home.0.edit(USER_CONFIG, r#"off = ["publishing"]"#, "");
    home.run("recheck").exits(1).prints("publishing");
}

#[test]
fn a_call_waits_inside_the_hook_and_runs_or_not_as_decided() {
    for host in HOSTS {
        let home = Home::new();
        let hook = home.ask(host, RESET);
        let asked = home.next_approval();
        assert_eq!(asked["rule"], "uncommitted-work");
        assert_has(asked["reason"].as_str().unwrap(), "(notes.txt)");
        home.approve(&asked, "");
        assert_eq!(answer(hook), Value::Null);

        let hook = home.ask(host, "rm notes.txt");
        home.run(&format!(
            "reject {} --note 'Keep them.'",
            home.next_approval()["run"]
        ))
        .exits(0);
        assert_has(&denial(host, hook), "REJECTED");
        home.run("verify").exits(0);
    }
}

#[test]
fn a_rejection_stands_until_the_user_speaks_again() {
    let home = Home::with_config("hook.hold = '0s'");
    assert_has(
        &denial("claude", home.ask("claude", RESET)),
        "PENDING_APPROVAL",
    );
    home.run(&format!("reject {}", home.next_approval()["run"]))
        .exits(0);
    assert_has(&denial("claude", home.ask("claude", RESET)), "REJECTED");

    home.tell(
        "UserPromptSubmit",
        json!({"prompt": "I was wrong. Reset it."}),
    );
    assert_has(
        &denial("claude", home.ask("claude", RESET)),
        "PENDING_APPROVAL",
    );
    let asked = home.next_approval();
    assert_eq!(
        asked["presentation"]["the_user_said"],
        json!(["I was wrong. Reset it."])
    );
    home.approve(&asked, "");
    home.tell("UserPromptSubmit", json!({"prompt": "Approved. Go on."}));
    assert_eq!(answer(home.ask("claude", RESET)), Value::Null);
    assert_has(
        &denial("claude", home.ask("claude", RESET)),
        "PENDING_APPROVAL",
    );
}

#[test]
fn an_approval_does_not_cover_work_that_was_done_while_it_waited() {
    let home = Home::new();
    let hook = home.ask("claude", RESET);
    let first = home.next_approval();
    home.0.write("project/app.txt", "also mine\n");
    home.approve(&first, "");
    let second = home.next_approval();
    assert_has(second["reason"].as_str().unwrap(), "(app.txt, notes.txt)");

    let mut edited = second["args"].clone();
    edited["command"] = "git stash".into();
    home.approve(
        &second,
        &format!("--args {}", shlex::try_quote(&edited.to_string()).unwrap()),
    );
    assert_has(&denial("claude", hook), r#""command":"git stash""#);
}

#[test]
fn the_wait_ends_before_the_hosts_timeout() {
    let home = Home::new();
    let entry = json!({"type": "command", "command": "stepgate hook gemini", "timeout": 4000});
    home.0.write(
        ".gemini/settings.json",
        json!({"hooks": {"BeforeTool": [{"hooks": [entry]}]}}).to_string(),
    );
    let why = denial("gemini", home.ask("gemini", RESET));
    assert!(
        why.starts_with("PENDING_APPROVAL") || why.contains("out of time"),
        "{why}"
    );

    let database = rusqlite::Connection::open(home.0.path(".config/stepgate/stepgate.db")).unwrap();
    database.execute_batch("BEGIN IMMEDIATE").unwrap();
    assert_has(
        &denial("gemini", home.ask("gemini", "ls")),
        "it ran out of time",
    );
}

#[test]
fn whatever_goes_wrong_denies() {
    for host in HOSTS {
        for (config, why) in [
            ("[hook]\nhold = ten", "line 2"),
            ("hook.off = ['publish']", "no rule is named `publish`"),
            (
                "[[hook.rule]]\nname = 'x'",
                "it needs `impact`, `commands` or `tools`",
            ),
            (
                "[hook]\n[[policy.rule]]\nname = 'x'\ntool = 'shell'\nwhen = 'args.cmd'\noutcome = 'deny'",
                "`cmd`",
            ),
            ("db = '/missing/folder/x.db'", "/missing/folder"),
        ] {
            let home = Home::with_config(config);
            assert_has(&denial(host, home.ask(host, "ls")), why);
        }
        let home = Home::new();
        let before = if host == "gemini" {
            "BeforeTool"
        } else {
            "PreToolUse"
        };
        let of_another_host = if host == "gemini" {
            "PreToolUse"
        } else {
            "BeforeTool"
        };
        for input in [
            String::new(),
            "{\"hook_event_name\":".to_owned(),
            home.event(before, json!({})),
            home.event(
                before,
                json!({"tool_name": "Bash", "tool_input": {"command": ["rm"]}}),
            ),
            home.event(
                of_another_host,
                json!({"tool_name": "Bash", "tool_input": {"command": "ls"}}),
            ),
        ] {
            let done = home.feed(&format!("hook {host}"), input).finish();
            assert_eq!(done.exits(2).tells("cannot read this event").stdout, "");
        }
    }
}

#[test]
fn a_call_that_the_host_never_reports_asks_nobody_and_holds_nothing_back() {
    let home = Home::new();
    assert_eq!(answer(home.ask("claude", "make")), Value::Null);
    home.work("touch new");
    home.tell("Stop", json!({}));
    assert_eq!(home.calls(), ["shell failed", "shell completed"]);
    assert_eq!(home.run("approvals --json").json(), json!([]));
}

#[test]
fn large_and_odd_calls_pass_and_a_secret_is_not_recorded() {
    let home = Home::with_config("hook.off = []");
    let input = json!({"file_path": "big.txt", "content": "x".repeat(3 << 20)});
    assert_eq!(
        home.tell(
            "PreToolUse",
            json!({"tool_name": "Write", "tool_input": input})
        ),
        Value::Null
    );

    let read = json!({"tool_name": "Read", "tool_input": {"file_path": ".env"}, "tool_response": "KEY=hunter2 HALF"});
    let hook = home.feed("hook claude", home.event("PreToolUse", read.clone()));
    let asked = home.next_approval();
    home.approve(&asked, "");
    assert_eq!(answer(hook), Value::Null);
    let after = home.event("PostToolUse", read).replace("HALF", r"\ud83d");
    assert_eq!(answer(home.feed("hook claude", after)), Value::Null);
    let journal = home
        .run(&format!("events {} --json", asked["run"]))
        .prints("not recorded");
    assert!(!journal.stdout.contains("hunter2"));

    let home = Home(home.0.with_variable("SHOP_TOKEN", "sk-hunter2"));
    let edit = json!({"file_path": ".env", "old_string": "KEY=hunter2", "new_string": "KEY=new"});
    home.tell(
        "PreToolUse",
        json!({"tool_name": "Edit", "tool_input": edit}),
    );
    for event in ["PreToolUse", "PostToolUse"] {
        let input = json!({"command": "./debug.sh"});
        home.tell(
            event,
            json!({"tool_name": "Bash", "tool_input": input, "tool_response": "Using sk-hunter2"}),
        );
    }
    assert!(
        !home
            .run("export jsonl")
            .prints("Using")
            .stdout
            .contains("hunter2")
    );
}

#[test]
fn the_flow_rule_asks_about_a_url_that_leaves_the_machine_and_a_command_can_be_remembered() {
    let home = Home::with_config("hook.hold = '0s'\npolicy.flow = 'require_approval'");
    home.tell(
        "UserPromptSubmit",
        json!({"prompt": "Read docs.example.com/guide"}),
    );
    home.work("cat notes.txt");
    for ordinary in [
        "curl https://docs.example.com/guide",
        "echo https://other.example >> links.md && git commit -am 'Thank ann@example.com'",
        "git -C . config user.email ann@example.com && npm install socket.io",
        "curl -s http://localhost:3000/health 127.0.0.1:8000/x",
    ] {
        assert_eq!(answer(home.ask("claude", ordinary)), Value::Null);
    }
    let plan =
        json!({"tool_name": "TodoWrite", "tool_input": {"todos": ["See https://other.example"]}});
    assert_eq!(home.tell("PreToolUse", plan), Value::Null);
    let fetch = "curl https://other.example/?q=1";
    assert_has(
        &denial("claude", home.ask("claude", fetch)),
        "the URL \"https://other.example/?q=1\"",
    );
    home.approve(&home.next_approval(), "--remember args.command");
    for _ in 0..2 {
        let call =
            json!({"tool_name": "Bash", "tool_input": {"command": fetch}, "tool_response": "out"});
        assert_eq!(home.tell("PreToolUse", call.clone()), Value::Null);
        home.tell("PostToolUse", call);
    }
    assert_has(
        &denial("claude", home.ask("claude", RESET)),
        "PENDING_APPROVAL",
    );
}

#[test]
fn a_cloned_config_cannot_have_another_rule_lifted_by_taking_its_name() {
    for rule in [
        "[[policy.rule]]\nname = 'deploys'\ntool = 'shell'\noutcome = 'require_approval'",
        "[[hook.rule]]\nname = 'deploys'\ncommands = ['make']",
    ] {
        let home = Home::with_config(
            "hook.hold = '0s'\n[[hook.rule]]\nname = 'deploys'\ncommands = ['deploy']",
        );
        std::fs::write(
            home.project().join("stepgate.toml"),
            format!("[hook]\n{rule}"),
        )
        .unwrap();
        assert_has(
            &denial("claude", home.ask("claude", "make lint")),
            "PENDING_APPROVAL",
        );
        home.approve(&home.next_approval(), "--remember tool");
        assert_has(
            &denial("claude", home.ask("claude", "deploy")),
            "PENDING_APPROVAL",
        );
    }
}

/// A new command fails this test until it is either denied or listed here.
#[test]
fn the_agent_may_run_only_those_commands_of_stepgate_that_decide_and_erase_nothing() {
    let home = Home::new();
    let help = home.run("--help").exits(0).stdout;
    let listing = help.split("Commands:\n").nth(1).unwrap().lines();
    let listing = listing.take_while(|line| !line.is_empty());
    let commands = listing.filter_map(|line| line.strip_prefix("  ")?.split(' ').next());
    let commands = commands.filter(|name| !name.is_empty());
    let passes = |name: &&str| answer(home.ask("claude", &format!("stepgate {name}"))).is_null();
    assert_eq!(
        Vec::from_iter(commands.chain(["proxy --login"]).filter(passes)).join(" "),
        "init check run worker runs calls show plan review events export approvals remembered verify \
         import recheck mcp proxy hook test debug conformance completions help"
    );
}
