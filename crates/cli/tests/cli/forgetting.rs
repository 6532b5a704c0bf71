//! `forget`.

use serde_json::json;

use crate::callers::{make, post, refund, served, unconfigured};
use crate::support::Project;

fn is_in_a_file(project: &Project, text: &str) -> bool {
    let files = ["stepgate.db", "stepgate.db-wal"]
        .map(|name| std::fs::read(project.path(name)).unwrap_or_default());
    files
        .concat()
        .windows(text.len())
        .any(|it| it == text.as_bytes())
}

#[test]
fn a_users_content_leaves_the_file_and_every_promise_still_holds() {
    let project = unconfigured();
    project.append("[[policy.rule]]\nname = 'reads'\ntool = 'ship'\noutcome = 'deny'\nwhen = \"history.exists(c, c.args.street == 'x')\"");
    let server = served(&project);
    for (user, order) in [("hank-private", "ORDER-17"), ("ruth", "ORDER-18")] {
        let text = format!("Refund {order}, says {user}.");
        post(
            &server,
            "messages",
            &json!({"conversation": user, "user": user, "text": text}),
        );
        assert_eq!(
            make(
                &server,
                &refund(order, user, user),
                &format!("receipt of {user}")
            ),
            "go"
        );
    }
    let ship = |street: &str| json!({"tool": "ship", "effect": "local_mutation", "args": {"street": street}, "user": "hank-private"});
    make(&server, &ship("Pruned Lane"), "");
    let shipped = project.run("calls --tool ship --json").json();
    project
        .run(&format!(
            "prune {} --vacuum",
            shipped[0]["run"].as_str().unwrap()
        ))
        .exits(0)
        .prints("kept args");
    assert!(is_in_a_file(&project, "Pruned Lane"));
    assert_eq!(
        make(
            &server,
            &json!({"tool": "post", "args": {"to": "Waiting Road"}, "user": "hank-private"}),
            ""
        ),
        "pending"
    );
    project.run("verify --checkpoint marks").exits(0);

    project
        .run("forget --user hank-private --dry-run")
        .exits(1)
        .prints("it has not ended")
        .prints("2 runs would be erased");
    project
        .run("forget --user hank-private")
        .exits(1)
        .prints("it has not ended")
        .prints("Erased 3 runs");
    project.run("cancel --status waiting").exits(0);
    project.run("forget --user hank-private").exits(0);
    for gone in ["hank-private", "ORDER-17", "Pruned Lane", "Waiting Road"] {
        assert!(!is_in_a_file(&project, gone), "{gone}");
    }
    assert!(is_in_a_file(&project, "receipt of ruth"));

    project.run("verify --against marks").exits(0);
    let again = post(&server, "calls", &refund("ORDER-17", "new", "hank-private"));
    assert_eq!(
        (&again["state"], &again["code"]),
        (&json!("done"), &json!("result_gone"))
    );
    let over = post(&server, "calls", &refund("ORDER-20", "new", "hank-private"));
    assert!(
        over["reason"].as_str().unwrap().contains("each-customer"),
        "{over}"
    );
}

#[test]
fn a_label_is_forgotten_with_what_was_remembered_under_it() {
    let project = Project::refunding();
    project
        .run("run --id r1 --label tenant=acme-secret goal")
        .exits(3);
    project
        .run(&format!(
            "approve r1 --hash {} --remember tool --for 1d",
            project.hash()
        ))
        .exits(0);
    project.run("resume r1").exits(0);
    project
        .run("run --id r2 --label tenant=other goal")
        .exits(0);
    project.run("forget").exits(2);
    assert_eq!(
        project
            .run("forget --label tenant=acme-secret --json")
            .exits(0)
            .json()["erased"],
        json!(["r1"])
    );
    assert!(!is_in_a_file(&project, "acme-secret"));
    assert_eq!(project.run("remembered --json").json(), json!([]));
    project.run("verify").exits(0).prints("1 run");
    project
        .run("run --detach --id r1 goal")
        .tells("has been erased");
    project.run("show r1").exits(1);
}

#[test]
fn a_label_takes_its_conversations_messages_along_and_a_repeat_still_does_not_run() {
    let project = unconfigured();
    let server = served(&project);
    post(
        &server,
        "messages",
        &json!({"conversation": "chat", "text": "Send ORDER-17 to Secret Street."}),
    );
    let mut call = refund("ORDER-17", "chat", "hank");
    (call["labels"], call["key"]) = (json!({"tenant": "acme"}), json!(null));
    assert_eq!(make(&server, &call, "paid"), "go");
    project
        .run("calls --text 'secret street'")
        .exits(0)
        .prints("Secret Street");

    project
        .run("forget --label tenant=acme")
        .exits(0)
        .prints("Erased 2 runs");
    assert!(!is_in_a_file(&project, "Secret Street"));
    assert_eq!(post(&server, "calls", &call)["code"], "result_gone");
}
