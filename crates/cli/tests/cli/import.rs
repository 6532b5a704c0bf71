//! `import` and then `recheck`. Each form's reading is tested in `crates/policy`.

use serde_json::{Value, json};

use crate::support::Project;

const CAPPED: &str = r#"
[policy]
remote_mutation = "allow"

[[policy.cap]]
name = "refunds"
tool = "refund"
sum = "args.amount"
max = 500

[tools.refund]
effect = "remote_mutation"
schema = { properties = { amount = { type = "number" } } }
"#;

fn project_with(config: &str) -> Project {
    let project = Project::empty();
    project.write("stepgate.toml", config);
    project
}

/// The run, the tool and the rule of each call that `recheck` would stop.
fn stopped(project: &Project, flags: &str) -> Value {
    let found = project.run(&format!("recheck --json {flags}")).json();
    let calls = found["differences"].as_array().unwrap().iter();
    calls
        .map(|it| json!([it["run"], it["tool"], it["rule"]]))
        .collect()
}

#[test]
fn a_broken_cap_is_found_in_any_form_even_if_no_call_has_a_result() {
    let args = json!({"amount": 300});
    for part in [
        json!({"type": "tool-call", "toolCallId": "a", "toolName": "refund", "input": args}),
        json!({"toolUse": {"toolUseId": "a", "name": "refund", "input": args}}),
        json!({"type": "tool_use", "id": "a", "name": "refund", "input": args}),
    ] {
        let project = project_with(CAPPED);
        let (asks, pays) = (
            json!({"role": "user", "content": "Refund me"}),
            json!({"role": "assistant", "content": [part]}),
        );
        project.write(
            "talk.json",
            json!({"id": "c", "messages": [asks, pays, asks, pays]}).to_string(),
        );
        project
            .run("import talk.json")
            .exits(0)
            .prints("1 conversation with 2 calls")
            .tells("counted 2 calls with no result as having run");
        assert_eq!(stopped(&project, ""), json!([["c", "refund", "refunds"]]));
    }
}

#[test]
fn several_files_share_a_scope_and_a_context() {
    let project = project_with(&CAPPED.replace("500", "5000"));
    project.append(
        r#"[[policy.rule]]
        name = "once"
        tool = "refund"
        when = "run.context.tier == 'free' && history.exists(c, c.tool == 'refund')"
        outcome = "deny""#,
    );
    for id in ["a", "b"] {
        let pays =
            json!({"role": "assistant", "tool_calls": [{"name": "refund", "args": {"amount": 1}}]});
        project.write(id, json!({"id": id, "messages": [pays]}).to_string());
    }
    project.write("bad", "\n{}");
    project
        .run("import a --scope 'a b'")
        .exits(2)
        .tells("scope");
    project.run("import a missing").exits(2).tells("missing");
    let done = project.run(r#"import a bad b --json --scope acme --context '{"tier": "free"}'"#);
    let done = done.exits(1).tells("bad, line 2").json();
    assert_eq!(
        (&done["imported"], &done["errors"][0]["file"]),
        (&json!(2), &json!("bad"))
    );
    assert_eq!(stopped(&project, ""), json!([["b", "refund", "once"]]));
}

const CODING: &str = r#"
[hook]

[[policy.rule]]
name = "use-pnpm"
tool = "shell"
when = "args.commands.exists(c, c.program == 'yarn') && tool.effect == 'local_mutation'"
outcome = "deny"

[[policy.rule]]
name = "listing"
tool = "shell"
when = "tool.effect == 'read_only' && args.folder == '/srv/app' && now < timestamp('2001-01-01T00:00:00Z')"
outcome = "deny"
"#;
const AT: &str = "2000-01-31T09:00:00Z";
const SECRET: &str = "KEY=open-sesame";

fn claude_log(session: &str, calls: &[(&str, Value)]) -> Vec<Value> {
    let line = |role, block| json!({"type": role, "sessionId": session, "cwd": "/srv/app", "timestamp": AT, "message": {"role": role, "content": [block]}});
    let pair = |(id, (name, input)): (usize, &(&str, Value))| {
        let said = if *name == "Read" { SECRET } else { "ok" };
        [
            line(
                "assistant",
                json!({"type": "tool_use", "id": id, "name": name, "input": input}),
            ),
            line(
                "user",
                json!({"type": "tool_result", "tool_use_id": id, "content": said}),
            ),
        ]
    };
    calls.iter().enumerate().flat_map(pair).collect()
}

fn write_log(project: &Project, file: &str, lines: &[Value]) {
    project.write(
        file,
        Vec::from_iter(lines.iter().map(Value::to_string)).join("\n"),
    );
}

#[test]
fn the_hooks_rules_and_policy_judge_the_logs_of_all_three_hosts() {
    let claude = claude_log(
        "s",
        &[
            ("Bash", json!({"command": "ls"})),
            ("Bash", json!({"command": "cd web && yarn"})),
            ("Write", json!({"file_path": "/etc/hosts", "content": "x"})),
            ("mcp__my_db__drop_table", json!({})),
        ],
    );
    let codex = [
        json!({"id": "s", "cwd": "/srv/app"}),
        json!({"type": "function_call", "name": "exec_command", "arguments": r#"{"cmd": "ls"}"#}),
        json!({"type": "function_call", "name": "shell", "arguments": r#"{"command": ["bash", "-lc", "cd web && yarn"]}"#}),
        json!({"type": "custom_tool_call", "name": "apply_patch", "input": "*** Begin Patch\n*** Add File: /etc/hosts\n+x\n*** End Patch"}),
        json!({"type": "function_call", "namespace": "mcp__my_db", "name": "drop_table", "arguments": "{}"}),
    ]
    .map(|it| json!({"timestamp": AT, "type": if it["cwd"].is_null() { "response_item" } else { "session_meta" }, "payload": it}));
    let gemini = [
        json!({"sessionId": "s", "projectHash": "h"}),
        json!({"id": "1", "type": "user", "content": "<session_context>\n- **Workspace Directories:**\n  - /srv/app\n"}),
        json!({"id": "2", "type": "gemini", "timestamp": AT, "toolCalls": [
            {"id": "a", "name": "run_shell_command", "args": {"command": "ls"}},
            {"id": "b", "name": "run_shell_command", "args": {"command": "cd web && yarn"}},
            {"id": "c", "name": "write_file", "args": {"file_path": "/etc/hosts", "content": "x"}},
            {"id": "d", "name": "mcp_my_db_drop_table", "args": {}, "displayName": "drop_table (my_db MCP Server)"},
        ]}),
    ];
    for log in [&claude[..], &codex, &gemini] {
        let project = project_with(CODING);
        write_log(&project, "log.jsonl", log);
        let done = project.run("import log.jsonl --json").exits(0).json();
        assert_eq!(
            (&done["calls"], &done["unknown_tools"]),
            (&json!(4), &json!([]))
        );
        project.run("verify").exits(0);
        for flags in ["", "--specs current"] {
            let expected = json!([
                ["s", "shell", "listing"],
                ["s", "shell", "use-pnpm"],
                ["s", "write", "outside-the-project"],
                ["s", "mcp__my_db__drop_table", "mcp-changes"],
            ]);
            assert_eq!(stopped(&project, flags), expected, "{}", log[0]);
        }
    }
}

#[test]
fn a_forks_copies_and_a_secret_files_text_are_not_recorded() {
    let project = project_with("[hook]");
    let read = ("Read", json!({"file_path": ".env"}));
    let mut fork = claude_log("fork", &[read.clone(), ("Bash", json!({"command": "ls"}))]);
    fork[2]["timestamp"] = "2000-02-01T09:00:00Z".into();
    write_log(&project, "fork.jsonl", &fork);
    write_log(&project, "parent.jsonl", &claude_log("parent", &[read]));

    let done = project
        .run("import fork.jsonl parent.jsonl --json")
        .exits(0)
        .json();
    assert_eq!(
        (&done["calls"], &done["copied_calls"]),
        (&json!(2), &json!(1))
    );
    assert_eq!(
        stopped(&project, ""),
        json!([["parent", "read", "secret-files"]])
    );
    let shown = project
        .run("show parent --json")
        .exits(0)
        .json()
        .to_string();
    assert!(
        shown.contains("not recorded") && !shown.contains(SECRET),
        "{shown}"
    );
}

#[test]
fn a_log_of_requests_has_each_call_once_in_whatever_order_it_is() {
    let asks = json!({"role": "user", "content": "Refund me"});
    let pays = |id| json!({"role": "assistant", "tool_calls": [{"id": id, "name": "refund", "args": {"amount": 300}}]});
    let paid = |id| json!({"role": "tool", "tool_call_id": id, "content": "ok"});
    let requests = [
        json!({"messages": [asks, pays("a"), paid("a")], "response": pays("b")}),
        json!({"messages": [asks], "response": pays("other")}),
        json!({"messages": [asks], "response": pays("a")}),
    ];
    let project = project_with(CAPPED);
    project.write("log.jsonl", requests.map(|it| it.to_string()).join("\n"));
    project.write("title.jsonl", r#"{"type": "summary", "leafUuid": "1"}"#);
    project
        .run("import log.jsonl title.jsonl")
        .exits(0)
        .prints("2 conversations with 3 calls")
        .tells("Left out 1 conversation that a longer one repeats")
        .tells("title.jsonl has no conversations");
    project.run("import title.jsonl").exits(1);
}

#[test]
fn a_conversation_whose_spans_are_in_several_files_has_each_call_once() {
    let asks = json!({"role": "user", "parts": [{"type": "text", "content": "Refund me"}]});
    let pays = |id| json!({"role": "assistant", "parts": [{"type": "tool_call", "id": id, "name": "refund", "arguments": {"amount": 200}}]});
    let paid = |id| json!({"role": "tool", "parts": [{"type": "tool_call_response", "id": id, "response": "ok"}]});
    let span = |trace, second, input: Value, output: Value| {
        let attributes = json!({"gen_ai.input.messages": input, "gen_ai.output.messages": output});
        let end = format!("2030-01-01T00:00:0{second}Z");
        json!({"context": {"trace_id": trace}, "end_time": end, "attributes": attributes})
    };
    let first = span("t1", 1, json!([asks]), json!([pays("a")]));
    let second = span(
        "t2",
        2,
        json!([asks, pays("a"), paid("a")]),
        json!([pays("b")]),
    );
    let broken = span("t3", 3, json!([asks]), json!(7));
    let project = project_with(CAPPED);
    let later = span("t4", 4, json!([asks]), json!([pays("c")]));
    project.write("old.jsonl", first.to_string());
    project.write(
        "quiet.jsonl",
        span("t5", 5, json!([]), json!([])).to_string(),
    );
    project.write("new.jsonl", format!("{second}\n{broken}\n{later}"));
    project
        .run("import --scope shop new.jsonl old.jsonl quiet.jsonl")
        .exits(1)
        .prints("2 conversations with 3 calls")
        .tells("new.jsonl, line 2")
        .tells("quiet.jsonl has no conversations");
    assert_eq!(stopped(&project, ""), json!([["t4", "refund", "refunds"]]));
}
