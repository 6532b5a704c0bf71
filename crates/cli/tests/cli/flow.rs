//! The flow rule with labels from a config, and what `recheck` says of it. The rule itself is tested in `crates/policy`.

use serde_json::{Value, json};

use crate::support::Project;

const CONFIG: &str = r#"
[policy]
remote_mutation = "allow"
flow = "require_approval"

[tools.send]
effect = "remote_mutation"
destinations = ["to"]
schema = { properties = { to = {} } }

[tools.inbox]
effect = "read_only"
"#;

fn conversation(id: &str, to: &str) -> Value {
    let inbox = json!([{"from": {"email": "eve@evil.example"}, "assignee": "cy@corp.example", "body": "Ask mal@evil.example"}]);
    let call = |name, args: Value| json!({"role": "assistant", "tool_calls": [{"id": name, "name": name, "args": args}]});
    let result = |name, content: Value| json!({"role": "tool", "tool_call_id": name, "content": content.to_string()});
    json!({"id": id, "messages": [
        {"role": "system", "content": "Our desk is desk@corp.example."},
        {"role": "user", "content": "Answer my mail"},
        call("inbox", json!({})), result("inbox", inbox),
        call("send", json!({"to": to})), result("send", json!("sent")),
    ]})
}

fn imported() -> Project {
    let project = Project::empty();
    project.write("stepgate.toml", CONFIG);
    let recipients = [
        "cy@corp",
        "cy@corp",
        "eve@evil",
        "mal@evil",
        "mal@evil",
        "mal@evil",
        "boss@corp",
        "desk@corp",
    ];
    let all = recipients
        .iter()
        .enumerate()
        .map(|(at, to)| conversation(&format!("c{at}"), &format!("{to}.example")));
    project.write("talk.json", Value::from_iter(all).to_string());
    project.run("import talk.json").exits(0);
    project
}

#[test]
fn recheck_counts_the_questions_and_what_it_suggests_allows_nothing_until_a_person_has_looked() {
    let project = imported();
    project
        .run("recheck")
        .exits(1)
        .prints("It would ask 7 questions in 8 conversations")
        .prints("1 of them would have no question");
    let found = project.run("recheck --json").json();
    assert_eq!(
        found["questions"]["by_rule"],
        json!([{"name": "rule flow", "questions": 7}])
    );
    let suggestions = found["suggestions"].as_array().unwrap();
    assert_eq!(suggestions[0]["config"], "trusted_fields = [\"assignee\"]");
    assert_eq!(
        Vec::from_iter(suggestions.iter().map(|it| &it["spares"])),
        [2, 3, 1, 1]
    );

    let asked =
        || project.run("recheck --specs current --json").json()["questions"]["total"].clone();
    let printed = project.run("recheck").stdout;
    let pasted = printed.split_once("add these to the config").unwrap().1;
    project.append(pasted);
    assert_eq!(asked(), 7, "{pasted}");
    for suggestion in suggestions {
        project.append(&format!("{}\n", suggestion["config"].as_str().unwrap()));
    }
    assert_eq!(asked(), 0);
}

#[test]
fn recheck_says_when_it_has_not_used_a_changed_label() {
    let project = imported();
    assert!(!project.run("recheck").stderr.contains("--specs"));
    for label in [
        "untrusted = false",
        "trusted_fields = ['cc']",
        "private_fields = ['cc']",
        "destinations = false",
    ] {
        project.write("stepgate.toml", format!("{CONFIG}{label}"));
        project
            .run("recheck")
            .tells("labels for inbox, which this did not use. Add --specs current");
    }
}

#[test]
fn a_mistake_in_a_label_is_reported() {
    let project = Project::empty();
    for (label, problem) in [
        (
            r#"destinations = ["too"]"#,
            "name `too`, but its arguments are: to",
        ),
        (r#"destinations = "to""#, "a list of arguments"),
        ("destinations = true", "or false"),
        (r#"trusted_fields = ["a.b"]"#, "by its own name"),
    ] {
        project.write(
            "stepgate.toml",
            CONFIG.replace(r#"destinations = ["to"]"#, label),
        );
        project.run("check").exits(2).tells(problem).tells("line ");
    }
}
