//! `calls`, and what the prompt shows of a call. Searching itself is tested in `crates/view`.

use serde_json::{Value, json};

use crate::callers::{make, post, refund, served, unconfigured};
use crate::support::{Project, Terminal, call, say};

fn column(project: &Project, flags: &str, field: &str) -> Value {
    let calls = project
        .run(&format!("calls --json {flags}"))
        .exits(0)
        .json();
    calls
        .as_array()
        .unwrap()
        .iter()
        .map(|it| it[field].clone())
        .collect()
}

#[test]
fn each_call_is_a_line_and_so_is_each_repeat() {
    let project = unconfigured();
    let server = served(&project);
    post(
        &server,
        "messages",
        &json!({"conversation": "one", "text": "Refund ORDER-17 and ORDER-18."}),
    );
    for (order, conversation, user) in [
        ("ORDER-17", "one", "hank"),
        ("ORDER-18", "one", "hank"),
        ("ORDER-17", "one", "hank"),
        ("ORDER-19", "two", "ruth"),
    ] {
        make(&server, &refund(order, conversation, user), "paid");
    }
    let asked = &project.run("approvals --json").json()[0];
    project
        .run(&format!(
            "reject {} --by ann",
            asked["run"].as_str().unwrap()
        ))
        .exits(0);

    assert_eq!(
        column(&project, "", "outcome"),
        json!(["succeeded", "denied", "repeat", "rejected"])
    );
    assert_eq!(
        column(&project, "--conversation one", "verdict"),
        json!(["allow", "deny", null])
    );
    assert_eq!(column(&project, "--approver ann", "user"), json!(["ruth"]));
    assert_eq!(
        column(&project, "--text order-18 --since 1h", "tool"),
        json!(["stepgate.user", "refund"])
    );
    assert_eq!(
        column(&project, "--limit 1", "conversation"),
        json!(["two"])
    );
    let today = &column(&project, "", "time")[3].as_str().unwrap()[..10].to_owned();
    assert_eq!(
        column(
            &project,
            &format!("--user ruth --since {today} --until {today}"),
            "tool"
        ),
        json!(["refund"])
    );
    assert_eq!(column(&project, "--until 2020-01-01", "tool"), json!([]));
    project
        .run("calls")
        .exits(0)
        .prints("hank  bot   refund  deny");
    project
        .run("calls --since yesterday")
        .exits(2)
        .tells("write a day");
    project.run("verify").exits(0);
}

#[test]
fn a_line_blames_nobody_for_what_another_did_and_says_what_a_person_changed() {
    let project = unconfigured();
    let server = served(&project);
    let ship = |user: &str, boxes: u32| json!({"tool": "ship", "key": "k", "args": {"boxes": boxes}, "user": user, "conversation": user});
    make(&server, &ship("hank", 40), "");
    let asked = &project.run("approvals --json").json()[0];
    let [run, hash] = ["run", "hash"].map(|name| asked[name].as_str().unwrap());
    project
        .run(&format!(
            r#"approve {run} --hash {hash} --by ann --note Fewer --args '{{"boxes":10}}'"#
        ))
        .exits(0);
    make(&server, &ship("hank", 40), "");
    let replayed = post(&server, "calls", &ship("ruth", 40));
    assert!(
        replayed["message"]
            .as_str()
            .unwrap()
            .ends_with("They said: Fewer")
    );
    assert_eq!(
        post(&server, "calls", &ship("ruth", 400))["code"],
        "key_taken"
    );

    assert_eq!(column(&project, "", "user"), json!(["hank", null, "ruth"]));
    assert_eq!(
        column(&project, "--outcome refused", "args"),
        json!([{"boxes": 400}])
    );
    assert_eq!(
        column(&project, "--user hank", "decisions")[0][0],
        r#"edited by ann, from {"boxes":40}: Fewer"#
    );
}

#[test]
fn no_cell_of_the_csv_is_a_formula() {
    let project = unconfigured();
    let server = served(&project);
    let call = json!({"tool": "note", "args": {"a": "x;=1+1\n=2"}, "user": "=cmd|' /C calc'!A0", "conversation": " @SUM(1),\"+1"});
    make(&server, &call, "");
    let printed = project.run("calls --csv").exits(0).stdout;
    let rows = Vec::from_iter(
        csv::Reader::from_reader(printed.as_bytes())
            .into_records()
            .map(Result::unwrap),
    );
    assert_eq!((rows.len(), printed.lines().count()), (1, 2));
    assert_eq!(
        [&rows[0][1], &rows[0][3], &rows[0][5]],
        [
            "'=cmd|' /C calc'!A0",
            "' @SUM(1),\"+1",
            r#"{"a":"x;'=1+1\n=2"}"#
        ]
    );
}

#[test]
fn the_prompt_puts_short_fields_first_and_shows_a_change_as_a_diff() {
    let args = json!({"body": "Dear Bo,\n\"to\": \"nobody\"", "new_text": "a\nc\n", "old_text": "a\nb\n", "subject": "Hi", "to": "bo"});
    let project = Project::scripted(&[call("mail", args), say("Done.")]);
    project.append(
        "[tools.mail]\ncommand = ['cat']\neffect = 'remote_mutation'\ndescription = 'Send a mail.'\n\
         schema = { type = 'object', properties = { to = {}, body = {}, subject = {} } }\n\
         [[policy.cap]]\nname = 'mails'\ntool = 'mail'\nmax = 3",
    );
    let mut terminal = Terminal::open(&project.command("run 'Write to Bo'"));
    for part in [
        "Write to Bo",
        "Send a mail.",
        "\"to\": \"bo\"",
        "\"subject\": \"Hi\"",
        "│ Dear Bo,",
        "│ \"to\": \"nobody\"",
        "│   a",
        "│ - b",
        "│ + c",
        "changes another system",
        "mails: 0 of 3 used",
    ] {
        terminal.expect(part);
    }
    terminal.answer("Approve mail?", "y").exits(0);
}
