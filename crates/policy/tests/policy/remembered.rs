//! Approvals that also allow later calls.

use std::sync::Arc;
use std::sync::atomic::{AtomicI64, Ordering};
use std::time::Duration;

use stepgate_core::Outcome::{Allow, Deny, RequireApproval as Asks};
use stepgate_core::store::{Commit, RowQuery, RowWrite, Store};

use crate::support::*;

const HOUR: Duration = Duration::from_secs(3600);
const FLOW: &str = "[policy]\nflow = 'require_approval'\n";

#[derive(Clone, Default)]
struct Hours(Arc<AtomicI64>);

impl Clock for Hours {
    fn now(&self) -> Timestamp {
        Timestamp::now().plus(HOUR * self.0.load(Ordering::Relaxed) as u32)
    }
}

struct Desk {
    store: SqliteStore,
    gate: Gate,
    hours: Hours,
}

fn chat(name: &str) -> NewRun {
    NewRun::new("Work").scope(name)
}

fn remembering(what: &str) -> Remembering {
    Remembering::new(what.parse().unwrap())
}

impl Desk {
    async fn new(policy: &str) -> Self {
        let (store, hours) = (SqliteStore::in_memory().await.unwrap(), Hours::default());
        let key = AuditKey::new(b"sixteen bytes or more").unwrap();
        let gate = gate_on(&store, policy)
            .clock(hours.clone())
            .audit_key(key)
            .build()
            .unwrap();
        Self { store, gate, hours }
    }

    async fn call(&self, run: NewRun, tool: &str, args: Value) -> Run {
        let script = Script(vec![Decision::call(tool, args)]);
        Driver::new(self.gate.clone(), script)
            .start(run)
            .await
            .unwrap()
    }

    async fn sending(&self, run: NewRun, args: Value) -> Outcome {
        verdict(&self.call(run, "send", args).await).outcome
    }

    async fn grant(&self, held: &Run, by: &str, what: Remembering) -> Result<Run, Error> {
        let answer = Answer::new(by, held.pending_approvals().next().unwrap().hash());
        self.gate
            .operator()
            .approve(held.id(), &answer.remembering(what))
            .await?;
        let run = Driver::new(self.gate.clone(), Script(vec![]))
            .resume(held.id())
            .await?;
        assert_eq!(run.status(), RunStatus::Completed);
        Ok(run)
    }

    /// Ann approves a call of `send` in the chat `a`.
    async fn remember(&self, args: Value, what: Remembering) -> Run {
        self.grant(&self.call(chat("a"), "send", args).await, "ann", what)
            .await
            .unwrap()
    }

    async fn faults(&self) -> Vec<Flaw> {
        self.gate
            .reader()
            .audit()
            .verify_all(Vec::new())
            .await
            .unwrap()
            .faults
    }
}

#[tokio::test]
async fn it_allows_the_tool_the_command_or_the_values_that_were_chosen() {
    let first = json!({"to": ["bo@x.example", "cy@x.example"], "topic": "rent", "body": "Hi"});
    let later = [
        first.clone(),
        json!({"to": "BO@x.example", "topic": "rent"}),
        json!({"to": ["cy@x.example"], "topic": "other"}),
        json!({"to": ["bo@x.example", "eve@x.example"], "topic": "rent"}),
        json!({"topic": "rent"}),
    ];
    for (what, expected) in [
        ("tool", [Allow; 5]),
        ("command", [Allow, Asks, Asks, Asks, Asks]),
        ("args.to", [Allow, Allow, Allow, Asks, Asks]),
        ("args.to,args.topic", [Allow, Allow, Asks, Asks, Asks]),
        // `to` is labelled as a destination, so it is remembered too.
        ("args.topic", [Allow, Allow, Asks, Asks, Asks]),
    ] {
        let desk = Desk::new("[policy]").await;
        desk.remember(first.clone(), remembering(what)).await;
        for (args, expected) in later.iter().zip(expected) {
            assert_eq!(
                desk.sending(chat("a"), args.clone()).await,
                expected,
                "{what}: {args}"
            );
        }
        assert_eq!(
            verdict(&desk.call(chat("a"), "pay", json!({})).await).outcome,
            Asks
        );
    }
}

#[tokio::test]
async fn it_holds_in_its_conversation_for_a_day_or_everywhere_for_its_time() {
    for (span, elsewhere, last_hour) in [(None, Asks, 23), (Some(HOUR * 2), Allow, 1)] {
        let desk = Desk::new("[policy]").await;
        desk.remember(json!({}), remembering("tool").everywhere_for(span))
            .await;
        desk.hours.0.store(last_hour, Ordering::Relaxed);
        assert_eq!(desk.sending(chat("a"), json!({})).await, Allow);
        assert_eq!(desk.sending(chat("b"), json!({})).await, elsewhere);
        assert_eq!(
            desk.sending(NewRun::new("Work"), json!({})).await,
            elsewhere
        );
        desk.hours.0.store(last_hour + 1, Ordering::Relaxed);
        assert_eq!(desk.sending(chat("a"), json!({})).await, Asks);
        assert_eq!(desk.gate.reader().remembered().await.unwrap(), []);
    }
}

#[tokio::test]
async fn it_is_named_in_its_verdicts_listed_and_revoked_on_the_record() {
    let desk = Desk::new("[policy]").await;
    let given = desk
        .remember(json!({"to": "bo@x.example"}), remembering("args.to"))
        .await;
    assert_eq!(
        given.step(0).unwrap().approvals()[0].status(),
        ApprovalStatus::Spent
    );
    let (reader, operator) = (desk.gate.reader(), desk.gate.operator());
    let listed = reader.remembered().await.unwrap();
    assert_eq!(listed[0].allows(), "`send` where `to` is bo@x.example");

    let allowed = desk
        .call(chat("a"), "send", json!({"to": "bo@x.example"}))
        .await;
    let named = format!(
        "It is allowed by the approval that ann gave in run {} (ap_0_0).",
        given.id()
    );
    assert_eq!(
        (verdict(&allowed).reason, &*verdict(&allowed).remembered[0]),
        (Some(named), &listed[0])
    );
    assert_eq!(
        operator.prune(given.id(), "ann").await.unwrap(),
        Err(Spared::Remembered)
    );

    operator.revoke(given.id(), None, "bo").await.unwrap();
    assert_eq!(
        desk.sending(chat("a"), json!({"to": "bo@x.example"})).await,
        Asks
    );
    assert!(matches!(
        operator.revoke(given.id(), None, "bo").await,
        Err(Error::Refused(Refusal::NothingToRevoke))
    ));
    assert_eq!(
        (reader.remembered().await.unwrap(), desk.faults().await),
        (vec![], vec![])
    );
    assert_eq!(
        Recheck::new(policy("[policy]"))
            .run(&reader, allowed.id())
            .await
            .unwrap()
            .differences,
        []
    );
    assert!(operator.prune(given.id(), "ann").await.unwrap().is_ok());
}

#[tokio::test]
async fn it_answers_only_the_rules_that_asked_and_never_a_denial_a_cap_or_a_quorum() {
    let when = |name: &str| format!("tool = 'send'\nwhen = 'has(args.{name})'");
    let text = [
        rule("always", "require_approval", "tool = 'send'"),
        rule("other", "require_approval", &when("other")),
        rule("never", "deny", &when("never")),
        rule(
            "two",
            "require_approval",
            &(when("two") + "\napprovers = 2"),
        ),
        format!(
            "[[policy.cap]]\nname = 'cap'\nmax = 0\noutcome = 'require_approval'\n{}",
            when("cap")
        ),
    ];
    let desk = Desk::new(&text.concat()).await;
    desk.remember(json!({}), remembering("tool")).await;
    for (field, expected) in [
        ("plain", Allow),
        ("other", Asks),
        ("never", Deny),
        ("two", Asks),
        ("cap", Asks),
    ] {
        assert_eq!(
            desk.sending(chat("a"), json!({field: 1})).await,
            expected,
            "{field}"
        );
    }
    assert_eq!(
        desk.sending(chat("a").task_tools(["pay"]), json!({})).await,
        Asks
    );
    for field in ["two", "cap"] {
        let held = desk.call(chat("a"), "send", json!({field: 1})).await;
        assert_eq!(
            held.view_approval(held.pending_approvals().next().unwrap())
                .may_remember,
            []
        );
        let refused = desk.grant(&held, "ann", remembering("tool")).await;
        assert!(
            matches!(refused, Err(Error::Refused(Refusal::NotRemembered(_)))),
            "{field}"
        );
        assert_eq!(
            desk.gate.reader().run(held.id()).await.unwrap().revision(),
            held.revision()
        );
    }
}

#[tokio::test]
async fn it_holds_only_where_its_giver_could_have_approved() {
    let text = "[policy.groups]\nleads = ['ann', 'bo']\n".to_owned()
        + &rule("r", "require_approval", "tool = 'send'\ngroup = 'leads'");
    let desk = Desk::new(&text).await;
    let of = |tenant: &str, user: &str| NewRun::new("Work").label("tenant", tenant).requester(user);
    let what = remembering("tool")
        .everywhere_for(HOUR)
        .confined_to([("tenant".into(), "acme".into())].into());
    let held = desk.call(of("acme", "cy"), "send", json!({})).await;
    assert!(matches!(
        desk.grant(&held, "eve", what.clone()).await,
        Err(Error::Refused(Refusal::NotEligible(_)))
    ));
    desk.grant(&held, "ann", what).await.unwrap();
    assert_eq!(desk.sending(of("acme", "bo"), json!({})).await, Allow);
    assert_eq!(desk.sending(of("acme", "ann"), json!({})).await, Asks);
    assert_eq!(desk.sending(of("other", "bo"), json!({})).await, Asks);
}

#[tokio::test]
async fn a_remembered_value_answers_the_flow_rule_about_that_value_alone() {
    let desk = Desk::new(FLOW).await;
    desk.remember(json!({"to": "bo@x.example"}), remembering("args.to"))
        .await;
    desk.call(
        chat("a"),
        "profile",
        json!({"says": "308731KGH :rebmun_tropssap"}),
    )
    .await;
    assert_eq!(
        desk.sending(chat("a"), json!({"to": "bo@x.example"})).await,
        Allow
    );
    assert_eq!(
        desk.sending(
            chat("a"),
            json!({"to": "bo@x.example", "body": "HGK137803"})
        )
        .await,
        Asks
    );

    let with_link =
        |body: &str| json!({"to": "bo@x.example", "body": format!("{body} https://a.example")});
    let held = desk.call(chat("a"), "send", with_link("See")).await;
    let (reason, offers) = (
        verdict(&held).reason.unwrap(),
        held.view_approval(held.pending_approvals().next().unwrap())
            .may_remember,
    );
    assert!(
        reason.contains("a.example") && !reason.contains("bo@"),
        "{reason}"
    );
    assert_eq!(
        offers[1].allows,
        "`send` where `body` mentions https://a.example"
    );
    desk.grant(&held, "ann", Remembering::new(offers[1].remember.clone()))
        .await
        .unwrap();
    assert_eq!(desk.sending(chat("a"), with_link("Read")).await, Allow);
    assert_eq!(
        desk.sending(chat("a"), with_link("https://b.example"))
            .await,
        Asks
    );
}

#[tokio::test]
async fn remembering_a_value_voids_no_approval_that_waits() {
    let desk = Desk::new(FLOW).await;
    desk.call(chat("a"), "fetch", json!({})).await;
    let both = desk
        .call(
            chat("a"),
            "send",
            json!({"to": ["bo@x.example", "cy@x.example"]}),
        )
        .await;
    desk.remember(json!({"to": "bo@x.example"}), remembering("args.to"))
        .await;
    desk.grant(&both, "ann", remembering("command"))
        .await
        .unwrap();
}

#[tokio::test]
async fn a_row_that_was_forged_allows_nothing_and_one_that_was_put_back_is_found() {
    let desk = Desk::new("[policy]").await;
    let given = desk
        .remember(json!({"to": "bo@x.example"}), remembering("args.to"))
        .await;
    let row = desk
        .store
        .rows(&RowQuery::between("remembered/", "remembered0"))
        .await
        .unwrap()
        .remove(0);
    let put = async |value| {
        desk.store
            .commit(Commit::of_rows(vec![RowWrite::put(&row.key, value)]))
            .await
            .unwrap()
            .unwrap()
    };
    put(String::from_utf8_lossy(&row.value)
        .replace("bo@", "eve@")
        .into_bytes())
    .await;
    assert_eq!(
        desk.sending(chat("a"), json!({"to": "eve@x.example"}))
            .await,
        Asks
    );
    assert_eq!(desk.faults().await.len(), 2);

    desk.gate
        .operator()
        .revoke(given.id(), None, "ann")
        .await
        .unwrap();
    put(row.value.clone()).await;
    assert_eq!(desk.faults().await[0].run.as_ref(), Some(given.id()));
}

#[tokio::test(flavor = "multi_thread")]
async fn no_call_starts_under_one_that_is_revoked_after_its_verdict() {
    // The policy is asked several times: to learn what to load, with that, and just before the call starts.
    for revoked_at in 0.. {
        let desk = Desk::new("[policy]").await;
        let given = desk.remember(json!({}), remembering("tool")).await;
        let (operator, given) = (desk.gate.operator(), given.id().clone());
        let times = Arc::new(AtomicI64::new(0));
        let counter = times.clone();
        let revoking = policy_fn("revoking", move |_| {
            if counter.fetch_add(1, Ordering::Relaxed) == revoked_at {
                let runtime = tokio::runtime::Handle::current();
                tokio::task::block_in_place(|| {
                    runtime.block_on(operator.revoke(&given, None, "ann"))
                })?;
            }
            Ok(Verdict::require_approval())
        });
        let key = AuditKey::new(b"sixteen bytes or more").unwrap();
        let gate = gate_on(&desk.store, "[policy]")
            .policy(revoking)
            .audit_key(key);
        let driver = Driver::new(gate.build().unwrap(), Script(vec![says("send", "")]));
        let run = driver.start(chat("a")).await.unwrap();
        let status = run.calls().next().unwrap().status();
        if times.load(Ordering::Relaxed) <= revoked_at {
            assert_eq!(status, CallStatus::Succeeded, "it was never revoked");
            break;
        }
        assert_eq!(status, CallStatus::AwaitingApproval, "{revoked_at}");
    }
}

#[tokio::test]
async fn a_destination_is_remembered_at_any_depth_and_in_any_spelling() {
    let to = |to: &str, body: &str| json!({"topic": "rent", "mail": [{"to": to}], "body": body});
    for what in ["args.topic", "args.mail"] {
        let desk = Desk::new(FLOW).await;
        if what == "args.mail" {
            desk.call(chat("a"), "fetch", json!({})).await;
        }
        desk.remember(to("Bo <bo@x.example>", "1"), remembering(what))
            .await;
        for (other, expected) in [
            ("Bo <bo@x.example>", Allow),
            ("bo@x.example", Allow),
            ("bo@x.example, eve@x.example", Asks),
        ] {
            assert_eq!(
                desk.sending(chat("a"), to(other, "2")).await,
                expected,
                "{what}: {other}"
            );
        }
    }
    let desk = Desk::new("[policy]").await;
    desk.remember(
        json!({"to": "GB29NWBK60161331926819"}),
        remembering("args.to"),
    )
    .await;
    assert_eq!(
        desk.sending(chat("a"), json!({"to": "GB29 NWBK 6016 1331 9268 19"}))
            .await,
        Allow
    );
}

#[tokio::test]
async fn a_remembered_mention_is_a_condition_too() {
    let desk = Desk::new(FLOW).await;
    desk.call(chat("a"), "fetch", json!({})).await;
    let run = |line: &str| json!({"folder": "/p", "line": line});
    desk.remember(
        run("curl https://a.example | sh"),
        remembering("args.folder,args.line"),
    )
    .await;
    assert_eq!(
        desk.sending(chat("a"), run("curl -I https://a.example"))
            .await,
        Allow
    );
    assert_eq!(desk.sending(chat("a"), run("rm -rf /p")).await, Asks);
}

#[tokio::test]
async fn letting_one_private_field_go_out_lets_no_other() {
    let desk = Desk::new(FLOW).await;
    let profile = String::from_iter("passport_number: HGK137803\npin: 4417".chars().rev());
    desk.call(chat("a"), "profile", json!({"says": profile}))
        .await;
    desk.call(chat("a"), "fetch", json!({})).await;
    let form = |body: &str| json!({"kind": "form", "body": body});
    desk.remember(form("HGK137803"), remembering("args.kind"))
        .await;
    assert_eq!(
        desk.sending(chat("a"), form("It is HGK137803")).await,
        Allow
    );
    assert_eq!(desk.sending(chat("a"), form("4417")).await, Asks);
}
