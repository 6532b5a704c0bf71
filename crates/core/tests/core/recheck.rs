//! Putting recorded calls to a policy again.

use std::sync::{Arc, Mutex};

use crate::support::*;

/// Asks about payments, and notes all that it is shown. A gate that asks twice in a row and gets
/// the same verdict records it once, so only the first time is noted.
fn witness(seen: &Arc<Mutex<Vec<(String, Timestamp)>>>) -> impl Policy {
    let seen = seen.clone();
    policy_fn("witness", move |request| {
        let own = request
            .history()
            .map(|call| (call.id(), call.status(), call.output().cloned()));
        let others = request
            .scope_history()
            .map(|call| (call.entry, call.status, call.may_have_effect));
        let run = request.run();
        let view = (
            request.call(),
            request.tool(),
            request.args(),
            run.goal(),
            run.step_count(),
        );
        let mut seen = seen.lock().unwrap();
        let view = format!(
            "{view:?} {:?} {:?}",
            Vec::from_iter(own),
            Vec::from_iter(others)
        );
        // The scope has calls, so with none they have yet to be loaded and this verdict is dropped.
        let counts = request.scope_history().next().is_some();
        if counts && seen.last().is_none_or(|(last, _)| *last != view) {
            seen.push((view, request.now()));
        }
        EffectPolicy::default().judge(request)
    })
}

async fn changes(w: &World, recheck: Recheck) -> Vec<String> {
    let found = recheck.run(&w.reader(), &id()).await.unwrap();
    found
        .differences
        .iter()
        .map(|call| format!("{} {} {} {}", call.tool, call.args, call.was, call.now))
        .collect()
}

#[tokio::test]
async fn the_policy_is_shown_exactly_what_the_original_saw_and_nothing_is_run_or_written() {
    let (w, original, again) = (World::new().await, Arc::default(), Arc::default());
    let unsure = call("write", json!({"first": "error"}));
    let other = w
        .driver([unsure])
        .start(NewRun::new("Other").scope("shop"))
        .await
        .unwrap();
    let step = batch([
        ("look", json!({})),
        ("pay", json!({"amount": 40})),
        ("wipe", json!({})),
    ]);
    let driver = drive(
        w.gate().policy(witness(&original)),
        [step, call("look", json!({"amount": 1}))],
    );
    driver.start(goal().scope("shop")).await.unwrap();

    w.clock.advance(HOUR);
    let answer = Answer::new("lead", other.pending_approvals().next().unwrap().hash());
    w.operator()
        .resolve(other.id(), &answer, Resolution::NotHappened)
        .await
        .unwrap();
    w.operator()
        .edit(&id(), &w.answer("lead").await, r#"{"amount": 30}"#)
        .await
        .unwrap();
    let run = driver.resume(&id()).await.unwrap();
    assert_eq!(statuses(&run), "succeeded succeeded denied succeeded");
    w.driver([call("write", json!({}))])
        .start(NewRun::new("Later").scope("shop"))
        .await
        .unwrap();

    let ran = w.ran();
    let found = Recheck::new(witness(&again))
        .run(&w.reader(), &id())
        .await
        .unwrap();
    assert_eq!((found.checked, found.differences), (4, vec![]));
    assert_eq!(*again.lock().unwrap(), *original.lock().unwrap());
    assert_eq!((w.ran(), w.load().await), (ran, run));
}

#[tokio::test]
async fn another_outcome_or_another_approval_hash_is_a_difference() {
    let w = World::new().await;
    w.driver([call("write", json!({})), call("wipe", json!({})), pay(40)])
        .start(goal())
        .await
        .unwrap();
    let two = policy_fn("two", |request| {
        Ok(match request.tool().name() {
            "pay" => Verdict::require_approval().with_approvers(Approvers::any(2)),
            _ => Verdict::deny("Another reason."),
        })
    });

    assert_eq!(
        changes(&w, Recheck::new(two)).await,
        [
            "write {} allow deny",
            r#"pay {"amount":40} require_approval require_approval"#
        ]
    );
}

#[tokio::test]
async fn todays_specs_can_stand_in_for_the_recorded_ones() {
    let w = World::new().await;
    w.driver([call("look", json!({})), call("write", json!({})), pay(40)])
        .start(goal())
        .await
        .unwrap();
    let today = ToolSet::from_iter([
        ToolSpec::new("write", "", Effect::Destructive, json!({})),
        ToolSpec::new(
            "pay",
            "",
            Effect::RemoteMutation,
            json!({"required": ["to"]}),
        ),
    ]);
    let recheck = || Recheck::new(EffectPolicy::default());

    assert_eq!(changes(&w, recheck()).await, [""; 0]);
    assert_eq!(
        changes(&w, recheck().with_specs(&today).unwrap()).await,
        [
            "look {} allow invalid",
            "write {} allow deny",
            r#"pay {"amount":40} require_approval invalid"#
        ]
    );
}

#[tokio::test]
async fn a_damaged_run_is_not_rechecked() {
    let stored = Stored::approved().await;
    stored.tamper("UPDATE events SET payload = replace(payload, ':40', ':4')");
    let found = Recheck::new(EffectPolicy::default())
        .run(&stored.w.reader(), &id())
        .await;

    assert_eq!(damage(found), (3, Fault::Altered));
}
