//! The three modes.

use crate::support::*;

/// The first gate fails, and the second passes.
fn script() -> Vec<ModelReply> {
    vec![
        step([
            set([slice("a", &[], &["t"])]),
            task("t", "doing"),
            write("work", "bad"),
        ]),
        step([
            task("t", "done"),
            gate("a"),
            task("t", "doing"),
            write("work", "good"),
        ]),
        step([task("t", "done"), gate("a")]),
        done(),
    ]
}

/// The kinds of the approvals that are asked on the way to completion.
async fn asked(planning: Planning) -> String {
    let bench = Bench::new().await;
    let mut kinds = Vec::new();
    loop {
        let run = bench
            .run(bench.verifier().planning(planning.clone()), &script())
            .await;
        if run.status() == RunStatus::Completed {
            return kinds.join(" ");
        }
        kinds.push(pending(&run).join("+"));
        bench.approve(&run).await;
    }
}

#[tokio::test]
async fn only_a_person_in_the_loop_is_asked_and_only_where_they_want() {
    let in_loop = Planning::new(Mode::HumanInLoop);
    assert_eq!(
        asked(in_loop.clone()).await,
        "plan slice failed_check completion"
    );
    assert_eq!(asked(in_loop.asking_at([Checkpoint::Slice])).await, "slice");
    assert_eq!(asked(Planning::new(Mode::HumanOnLoop)).await, "");
    assert_eq!(asked(Planning::new(Mode::Automatic)).await, "");
}

#[tokio::test]
async fn while_an_approval_is_pending_nothing_moves_and_a_rejected_plan_allows_no_work() {
    let bench = Bench::new().await;
    let run = bench
        .run(bench.planner(Mode::HumanInLoop), &script()[..1])
        .await;
    assert_eq!(
        bench
            .run(bench.planner(Mode::HumanInLoop), &script()[..1])
            .await,
        run
    );
    assert_eq!((pending(&run), &*standing(&run)), (vec!["plan"], ""));

    let answer = Answer::new("lead", run.pending_approvals().next().unwrap().hash());
    bench
        .operator()
        .reject(&id(), &answer, AfterRejection::Continue)
        .await
        .unwrap();
    let run = bench
        .run(bench.planner(Mode::HumanInLoop), &script()[..1])
        .await;
    let statuses = Vec::from_iter(run.calls().map(|call| call.status().as_str()));
    assert_eq!(statuses, ["rejected", "failed", "denied"]);
    assert!(!bench.folder.path().join("work").exists());
}

#[tokio::test]
async fn a_run_keeps_its_checkpoints_under_a_config_that_has_dropped_them() {
    let bench = Bench::new().await;
    bench
        .approve(&bench.run(bench.planner(Mode::HumanInLoop), &script()).await)
        .await;
    let run = bench.run(bench.planner(Mode::Automatic), &script()).await;
    assert_eq!(pending(&run), ["slice"]);
}

#[tokio::test]
async fn the_end_is_asked_anew_if_the_workspace_changes_after_it_was_approved() {
    let bench = Bench::new().await;
    let planning = Planning::new(Mode::HumanInLoop).asking_at([Checkpoint::Completion]);
    let verifier = bench.verifier().planning(planning);
    let script = [script(), vec![done()]].concat();
    bench
        .approve(&bench.run(verifier.clone(), &script).await)
        .await;
    bench.write("work", "good, and more");

    let run = bench.run(verifier, &script).await;
    assert_eq!(pending(&run), ["completion"]);
}

#[tokio::test]
async fn a_checkpoint_keeps_the_policys_refusals_and_its_approvers() {
    let two = Approvers::any(2);
    for (verdict, expected) in [
        (Verdict::deny("No plans today."), None),
        (
            Verdict::require_approval().with_approvers(two.clone()),
            Some(two),
        ),
    ] {
        let bench = Bench::new().await;
        let verifier = bench.planner(Mode::HumanInLoop);
        let policy = verifier
            .clone()
            .build()
            .unwrap()
            .around(policy_fn("own", move |_| Ok(verdict.clone())));
        let run = bench
            .drive(
                bench.gate(verifier).policy(policy),
                &[step([set([slice("a", &[], &["t"])])])],
            )
            .await;
        let asked = run
            .pending_approvals()
            .next()
            .map(|it| it.terms().approvers.clone());
        assert_eq!((asked, &*standing(&run)), (expected, ""));
    }
}

#[tokio::test]
async fn only_an_automatic_run_refuses_steering() {
    for &mode in Mode::ALL {
        let bench = Bench::new().await;
        let gate = bench
            .gate(bench.planner(mode))
            .limits(mode.limits(Limits::default()));
        bench.drive(gate, &[]).await;
        let steered = bench.operator().steer(&id(), "Hurry.", "lead").await;
        assert_eq!(steered.is_err(), mode == Mode::Automatic);
    }
}

#[tokio::test]
async fn a_command_of_the_agents_own_is_work_and_waits_for_a_task() {
    let bench = Bench::new().await;
    let add = call(
        "check_add",
        json!({"name": "own", "command": ["touch", "work"]}),
    );
    let script = [step([add, call("check_run", json!({}))])];
    let run = bench.run(bench.planner(Mode::HumanInLoop), &script).await;
    assert_eq!(
        run.calls().next_back().unwrap().status(),
        CallStatus::Denied
    );
}
