//! Listing, searching and laying out.

#![cfg(test)]

use serde_json::{Value, json};
use stepgate_calls::{CallerId, Calls, Conversation};
use stepgate_core::store::Page;
use stepgate_core::*;
use stepgate_view::{CallLine, Change, Ending, Field, Filter, Log, Shown};

/// `pay` is denied an amount that 7 divides, and asks about 500.
async fn gate() -> GateBuilder {
    let spec = ToolSpec::new(
        "pay",
        "Pay.",
        Effect::RemoteMutation,
        json!({"type": "object"}),
    )
    .with_secret("cvc");
    let policy = policy_fn("sevens", |request| {
        Ok(match request.args().value()["amount"].as_u64() {
            Some(500) => Verdict::require_approval(),
            Some(amount) if amount % 7 == 0 => Verdict::deny("Unlucky."),
            _ => Verdict::allow(),
        })
    });
    let gate = Gate::builder(SqliteStore::in_memory().await.unwrap()).policy(policy);
    gate.tool(dynamic_tool(spec, async |_| Ok("paid")))
        .limits(Limits::default().with_max_steps(200))
}

/// Pays 101 to 220, a step each.
struct Payer;

#[async_trait]
impl Agent for Payer {
    async fn decide(&self, input: &AgentInput<'_>) -> Result<Decision, AgentError> {
        Ok(match input.step() {
            120 => Decision::complete("Paid."),
            step => Decision::call("pay", json!({"amount": 101 + step})),
        })
    }
}

async fn pay(calls: &Calls, chat: &str, args: Value) {
    let conversation =
        Conversation::new(CallerId::default(), Some(chat.to_owned())).user(Some("hank".into()));
    let request = calls
        .request("pay", &args.to_string())
        .within(conversation)
        .through("desk");
    calls.submit(&request, &mut ()).await.unwrap();
}

async fn all(log: &Log, narrow: impl FnOnce(&mut Filter), limit: usize) -> Vec<CallLine> {
    let (mut filter, mut lines, mut place) = (Filter::default(), Vec::new(), None);
    narrow(&mut filter);
    loop {
        let page = log.calls(&filter, place.as_ref(), limit).await.unwrap();
        assert!(page.calls.len() <= limit + 1);
        lines.extend(page.calls);
        match page.next {
            Some(next) => place = Some(next.to_string().parse().unwrap()),
            None => return lines,
        }
    }
}

fn amounts(lines: &[CallLine]) -> Vec<u64> {
    lines
        .iter()
        .map(|it| it.args.value()["amount"].as_u64().unwrap())
        .collect()
}

#[tokio::test]
async fn pages_of_any_size_give_each_call_once_through_short_runs_and_long() {
    let calls = Calls::builder(gate().await).build().unwrap();
    for amount in 41..=100 {
        pay(&calls, "a", json!({"amount": amount})).await;
    }
    let long = Driver::new(calls.gate().clone(), Payer)
        .start("Pay the Suppliers")
        .await
        .unwrap();
    pay(&calls, "b", json!({"amount": 221})).await;
    let log = Log::new(calls.gate().reader());
    for limit in [1, 26, 50, 1000] {
        assert_eq!(
            amounts(&all(&log, |_| {}, limit).await),
            Vec::from_iter((41..=221).rev()),
            "{limit}"
        );
        let denied = all(&log, |it| it.outcomes = vec![Ending::Denied], limit).await;
        assert_eq!(
            amounts(&denied),
            Vec::from_iter((41..=221).rev().filter(|it| it % 7 == 0)),
            "{limit}"
        );
        assert_eq!(
            all(&log, |it| it.run = Some(long.id().clone()), limit)
                .await
                .len(),
            120
        );
    }
    assert_eq!(
        all(&log, |it| it.text = Some("SUPPLIER".into()), 50)
            .await
            .len(),
        120
    );
    assert_eq!(
        amounts(&all(&log, |it| it.text = Some("22".into()), 50).await),
        [221, 220, 122]
    );
    let goals = log.goals("the suppliers", None, 5, |_| true).await.unwrap();
    assert_eq!(goals, [long.summary()]);
}

#[tokio::test]
async fn a_search_follows_edits_repeats_and_pruning_and_finds_no_secret() {
    let calls = Calls::builder(gate().await).build().unwrap();
    let (log, operator) = (Log::new(calls.gate().reader()), calls.gate().operator());
    log.prepare().await.unwrap();
    let first = json!({"amount": 1, "to": ["Zoë Åberg"], "cvc": "31415"});
    for args in [first.clone(), first, json!({"amount": 500, "to": "before"})] {
        pay(&calls, "a", args).await;
    }
    let asked = operator
        .reader()
        .approvals(None, Page::default())
        .await
        .unwrap()
        .remove(0);
    let brief = log
        .brief(
            &operator.reader().summary(&asked.run).await.unwrap(),
            &asked,
            &Default::default(),
        )
        .await
        .unwrap();
    assert_eq!(
        (brief.description.as_str(), amounts(&brief.earlier)),
        ("Pay.", vec![1])
    );
    operator
        .edit(
            &asked.run,
            &Answer::new("ann", asked.hash),
            r#"{"amount": 2, "to": "after"}"#,
        )
        .await
        .unwrap();

    let with_text = async |text: &str| all(&log, |it| it.text = Some(text.into()), 50).await;
    let found = with_text("zoë åb").await;
    assert_eq!(
        Vec::from_iter(found.iter().map(|it| it.outcome)),
        [Ending::Repeat, Ending::Succeeded]
    );
    assert_eq!(
        (
            found[0].source.host.as_str(),
            found[0].source.user.as_deref()
        ),
        ("desk", Some("hank"))
    );
    assert_eq!(
        (with_text("31415").await, with_text("before").await),
        (vec![], vec![])
    );
    assert_eq!(
        with_text("after").await,
        all(&log, |it| it.approver = Some("ann".into()), 50).await
    );
    assert_eq!(with_text("after").await.len(), 1);

    pay(&calls, "b", json!({"amount": 7})).await;
    let listed = async || {
        let lines = log
            .conversations(Default::default(), Page::default())
            .await
            .unwrap();
        Vec::from_iter(
            lines
                .into_iter()
                .map(|it| (it.source.conversation.unwrap(), it.calls, it.refused)),
        )
    };
    assert_eq!(listed().await, [("b".into(), 1, 1), ("a".into(), 3, 0)]);
    let denied = all(&log, |it| it.conversation = Some("b".into()), 50)
        .await
        .remove(0);
    operator.prune(&denied.run, "ann").await.unwrap().unwrap();
    assert_eq!(listed().await, [("a".into(), 3, 0)]);
}

fn fields(args: &str, schema: &str) -> Vec<Field> {
    Field::all_of(&Json::parse(args).unwrap(), &Json::parse(schema).unwrap())
}

#[test]
fn short_fields_come_first_in_the_order_that_is_known() {
    let args = r#"{"body": "a\nb", "cc": "c", "extra": 1, "subject": "s", "to": "t"}"#;
    for (schema, order) in [
        (
            r#"{"properties": {"to": {}, "body": {}, "subject": {}, "cc": {}}}"#,
            "to subject cc extra body",
        ),
        (
            r#"{"properties": {"body": {}, "cc": {}, "to": {}}, "required": ["to", "body"]}"#,
            "to cc extra subject body",
        ),
        ("null", "cc extra subject to body"),
    ] {
        assert_eq!(
            Vec::from_iter(fields(args, schema).into_iter().map(|it| it.name)).join(" "),
            order
        );
    }
}

#[test]
fn edits_are_diffs_that_leave_nothing_out() {
    let found = fields(
        r#"{"edits": [{"newText": "a\nc", "oldText": "a\nb\n"}], "command": "rm -r x", "content": "1\n2", "path": "p"}"#,
        "null",
    );
    let lines = [
        (Change::Kept, "a\n"),
        (Change::Removed, "b\n"),
        (Change::Added, "c"),
    ];
    let shown = Shown::Diff {
        new_name: "newText".into(),
        lines: lines.map(|(it, text)| (it, text.to_owned())).into(),
    };
    assert_eq!(
        Vec::from_iter(found.into_iter().map(|it| it.shown)),
        [
            Shown::Code("rm -r x".into()),
            Shown::Short(json!("p").into()),
            Shown::Parts(vec![vec![Field {
                name: "oldText".into(),
                shown
            }]]),
            Shown::Code("1\n2".into()),
        ]
    );
    assert_eq!(fields(r#"{"old": "a", "new": 5}"#, "null").len(), 2);
}
