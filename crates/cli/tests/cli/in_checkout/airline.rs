//! `import` and `recheck`, on `examples/airline`.

use std::path::Path;

use serde_json::{Value, json};

use crate::support::{Finished, Project};

const EXAMPLE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../examples/airline");

fn run(project: &Project, args: &str) -> Finished {
    project.run(&format!("-c '{EXAMPLE}/stepgate.toml' --db runs.db {args}"))
}

fn with_conversations() -> Project {
    let project = Project::empty();
    project.write(
        "talk.jsonl",
        std::fs::read(Path::new(EXAMPLE).join("conversations.jsonl")).unwrap(),
    );
    project
}

fn differences(found: &Value) -> &[Value] {
    found["differences"].as_array().unwrap()
}

#[test]
fn each_rule_stops_its_own_conversation_and_no_other() {
    let project = with_conversations();
    run(&project, "check")
        .exits(0)
        .prints("look-first")
        .prints("run by a caller");
    run(&project, "import talk.jsonl")
        .exits(0)
        .tells("Importing")
        .prints("11 conversations with 27 calls");
    let before = std::fs::read(project.path("runs.db")).unwrap();
    let found = run(&project, "recheck --json").exits(1).json();

    let stopped: Vec<_> = differences(&found)
        .iter()
        .map(|call| json!([call["run"], call["rule"]]))
        .collect();
    let expected = [
        ["late-cancel", "cancellation"],
        ["blind-change", "look-first"],
        ["bag-off", "bags"],
        ["basic-move", "basic-economy"],
        ["big-party", "passengers"],
        ["two-vouchers", "payment-methods"],
        ["flown-trip", "flown"],
        ["other-city", "route"],
        ["free-bags", "bag-fees"],
    ];
    assert_eq!(
        (json!(stopped), &found["checked"]),
        (json!(expected), &json!(27))
    );
    assert_eq!(
        (
            &differences(&found)[0]["was"],
            &differences(&found)[0]["now"]
        ),
        (&json!("allow"), &json!("deny"))
    );
    run(&project, "recheck")
        .exits(1)
        .prints("allow → deny (rule bags)")
        .prints("9 of 27 calls");
    run(&project, "recheck fair")
        .exits(0)
        .prints("6 calls checked");
    run(&project, "recheck --label none=such")
        .exits(1)
        .prints("no judged call");
    assert!(std::fs::read(project.path("runs.db")).unwrap() == before);
    run(&project, "show bag-off")
        .exits(0)
        .prints("completed (imported)");
    run(&project, "verify").exits(0);
    run(&project, "run Go")
        .exits(2)
        .tells("there is no [model]");
}

#[test]
fn a_bad_line_is_named_and_a_second_import_adds_only_what_was_mended() {
    let project = with_conversations();
    let whole = project.read("talk.jsonl");
    project.edit(
        "talk.jsonl",
        r#""id": "blind-change","#,
        r#""id": "blind-change""#,
    );
    let first = run(&project, "import talk.jsonl --json")
        .exits(1)
        .tells("talk.jsonl, line 3: invalid JSON")
        .json();
    assert_eq!(
        (&first["imported"], &first["errors"][0]["line"]),
        (&json!(10), &json!(3))
    );

    project.write(
        "talk.jsonl",
        format!("\u{feff}{}", whole.replace('\n', "\r\n")),
    );
    run(&project, "import talk.jsonl")
        .exits(0)
        .prints("1 conversation with 1 call, 10 already there");
    project.write("talk.jsonl", whole.replace("my plans changed", "please"));
    run(&project, "import talk.jsonl")
        .exits(1)
        .tells("line 1: the id late-cancel is already in use");
}

#[test]
fn a_file_with_nothing_to_read_makes_no_database() {
    let project = Project::empty();
    project.write("empty.json", "[]\n");
    run(&project, "import empty.json")
        .exits(1)
        .tells("no conversations");
    run(&project, "import missing.json")
        .exits(2)
        .tells("missing.json");
    run(&project, "import .").exits(2);
    run(&project, "recheck").exits(1);
    assert!(!project.path("runs.db").exists());
}

#[test]
fn corpus_conversations_have_half_of_their_wrong_writes_stopped() {
    let Some(corpus) = std::env::var_os("STEPGATE_CORPUS").filter(|path| !path.is_empty()) else {
        return println!("skipped: STEPGATE_CORPUS is not set");
    };
    let (project, file) = (
        Project::empty(),
        Path::new(&corpus).join("airline/conversations.jsonl"),
    );
    run(
        &project,
        &format!("import '{}' --error-prefix Error", file.display()),
    )
    .exits(0);
    let found = run(&project, "recheck --json").exits(1).json();
    assert_eq!(
        run(&project, "recheck --json --specs current").json(),
        found
    );

    let text = std::fs::read_to_string(file).unwrap();
    let conversations: Vec<Value> = text
        .lines()
        .map(|line| serde_json::from_str(line).unwrap())
        .collect();
    let (mut wrong, mut refused, mut right) = (0, 0, 0);
    for call in differences(&found) {
        assert_eq!(call["policy_failed"], false, "{call}");
        let talk = conversations
            .iter()
            .find(|talk| talk["id"] == call["run"])
            .unwrap();
        let is_this = |write: &Value| {
            write["name"] == call["tool"]
                && stepgate_core::Json::from(&write["args"]).value() == &call["args"]
        };
        let is_right = talk["solved"] == true
            || talk["correct_writes"]
                .as_array()
                .unwrap()
                .iter()
                .any(is_this);
        if call["status"] == "failed" {
            refused += 1;
        } else if is_right {
            right += 1;
        } else {
            wrong += 1;
        }
    }
    assert_eq!(
        (&found["checked"], wrong, refused, right),
        (&json!(572), 20, 11, 8)
    );
}
