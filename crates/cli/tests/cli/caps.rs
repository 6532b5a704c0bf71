//! Caps and rules over history, through the commands and the proxy.

use serde_json::json;

use crate::support::{Host, Project, Upstream, call, refund, say, text};

const ALLOW: &str = "[policy]\nremote_mutation = 'allow'\n";

fn cap(tool: &str) -> String {
    format!(
        "[[policy.cap]]\nname = 'daily'\ntool = '{tool}'\nsum = 'args.amount'\nwindow = '24h'\nmax = 500\n"
    )
}

fn rule(tool: &str, when: &str) -> String {
    format!("[[policy.rule]]\nname = 'r'\ntool = '{tool}'\noutcome = 'deny'\nwhen = \"{when}\"\n")
}

fn proxied(policy: &str) -> (Upstream, Project) {
    let (upstream, project) = (Upstream::new(), Project::empty());
    let project = upstream.add_to(project, &upstream.command(""));
    project.append(&format!("{ALLOW}{policy}"));
    (upstream, project)
}

#[test]
fn a_cap_is_tried_on_the_past_counts_it_and_is_shown() {
    let project = Project::scripted(&[refund(300), say("Done.")]);
    project.append(ALLOW);
    (0..2).for_each(|_| drop(project.run("run Go").exits(0)));
    project.append(&cap("refund"));

    project
        .run("check")
        .exits(0)
        .prints("args.amount: at most 500 in any 24h");
    let found = project.run("recheck --json").exits(1).json();
    assert_eq!(
        (&found["checked"], &found["differences"][0]["rule"]),
        (&json!(2), &json!("daily"))
    );
    project
        .run("run --id r1 Go")
        .exits(0)
        .tells("and 0 is left. More frees up at 2");
    project
        .run("show r1")
        .prints("cap daily: needs 300, with 600 of 500 already used");
    assert_eq!(
        project.show()["steps"][0]["calls"][0]["caps"][0]["used"],
        "600"
    );
    project.run("recheck r1").exits(0);
    project.run("verify").exits(0);
    assert_eq!(project.payments(), [300, 300]);
}

#[test]
fn proxies_that_race_pay_exactly_up_to_a_cap() {
    let (upstream, project) = proxied(&cap("s_pay"));
    let mut hosts = [(); 4].map(|()| Host::of(&project));
    let pay = |n: usize| json!({"amount": 62.5, "account": n.to_string()});
    let begun = (hosts.iter_mut().enumerate())
        .map(|(n, host)| Vec::from_iter((0..5).map(|k| host.begin("s_pay", &pay(5 * n + k)))));
    for (ids, host) in Vec::from_iter(begun).into_iter().zip(&mut hosts) {
        for answer in ids.into_iter().map(|id| text(&host.result(id))) {
            assert!(
                answer.starts_with("did") || answer.starts_with("DENIED"),
                "{answer}"
            );
        }
    }

    assert_eq!(upstream.calls().len(), 8);
    hosts[0].expect("s_pay", &json!({"amount": -100_000}), "DENIED");
    project.run("verify").exits(0);
}

#[test]
fn a_thousand_reads_hide_no_payment_from_a_rule() {
    let paid = "history.filter(c, c.tool == 's_pay' && c.may_have_effect).map(c, c.args.amount)";
    let (_upstream, project) = proxied(&rule("s_pay", &format!("args.amount + sum({paid}) > 500")));
    let mut host = Host::of(&project);
    host.expect("s_pay", &json!({"amount": 400}), "did");
    for round in 0..50 {
        let reads = (0..20).map(|n| host.begin("s_read", &json!({"amount": 20 * round + n})));
        Vec::from_iter(reads)
            .into_iter()
            .for_each(|id| drop(host.result(id)));
    }

    host.expect("s_pay", &json!({"amount": 400, "account": "b"}), "DENIED");
    Host::of(&project).expect("s_pay", &json!({"amount": 100}), "did");
}

#[test]
fn a_large_result_is_read_by_a_rule() {
    let frozen =
        "history.exists(c, c.tool == 's_read' && c.result != null && c.result.contains('frozen'))";
    let (_upstream, project) = proxied(&rule("s_pay", frozen));
    let mut host = Host::of(&project);
    host.expect(
        "s_read",
        &json!({"account": format!("frozen {}", "x".repeat(8192))}),
        "did",
    );

    let answer = host.expect("s_pay", &json!({"amount": 1}), "DENIED");
    assert!(answer.contains("forbids it"), "{answer}");
}

#[test]
fn pruning_leaves_in_the_file_only_what_a_rule_reads() {
    let mail = call(
        "send_email",
        json!({"to": "kim@shop.example", "body": "Dear Kim"}),
    );
    let project =
        Project::scripted(&[mail, refund(4711), say("Done.")]).with("agent.scope = 'shop'");
    let paid = "history.filter(c, c.tool == 'refund').map(c, c.args.amount)";
    project.append(&format!(
        "{ALLOW}{}",
        rule("refund", &format!("sum({paid}) > 0"))
    ));
    project.run("run --id r1 Go").exits(0);
    let owed = r#"'webhook/gone/due/1/n', 1, 0, '{"run": "r1", "body": "Dear Kim"}'"#;
    let insert = format!("INSERT INTO keyed_rows VALUES ({owed})");
    project.database().execute_batch(&insert).unwrap();

    project
        .run("prune r1 --vacuum")
        .exits(0)
        .prints("kept args.amount of pruned calls of refund");
    let files = ["stepgate.db", "stepgate.db-wal"].map(|file| std::fs::read(project.path(file)));
    let stored =
        String::from_utf8_lossy(&files.map(Result::unwrap_or_default).concat()).into_owned();
    assert!(stored.contains("4711") && !stored.contains("kim@") && !stored.contains("Dear Kim"));
    project.run("run Go").exits(0).tells("forbids it");
    assert_eq!(project.payments(), [4711]);
}

#[test]
fn only_a_tool_that_is_labelled_as_trusted_vouches_for_a_value() {
    let project = Project::scripted(&[call("accounts", json!({})), refund(4711), say("Done.")]);
    project.append(&format!(
        "{ALLOW}{}",
        rule("refund", "origin(args.amount) != 'trusted'")
    ));
    project.append("[tools.accounts]\ncommand = ['echo', 'owed: 4711']\neffect = 'read_only'");
    project.run("run Go").exits(0).tells("refund denied");

    project.append("untrusted = false");
    project.run("run Go").exits(0);
    assert_eq!(project.payments(), [4711]);
}
