//! A plan moves along legal edges only.

use crate::support::*;

async fn after(script: &[ModelReply]) -> Run {
    let bench = Bench::new().await;
    bench.write("work", "good");
    bench.run(bench.planner(Mode::HumanOnLoop), script).await
}

#[tokio::test]
async fn of_all_sixteen_moves_only_the_legal_are_made_and_a_refusal_names_those() {
    for (from, way, legal) in [
        ("todo", &[][..], "doing, blocked"),
        ("doing", &["doing"], "done, blocked, todo"),
        ("blocked", &["blocked"], "doing, todo"),
        ("done", &["doing", "done"], "doing"),
    ] {
        for to in ["todo", "doing", "blocked", "done"] {
            let moves = way.iter().chain([&to]).map(|state| task("t", state));
            let calls = [set([slice("a", &[], &["t"])])].into_iter().chain(moves);
            let run = after(&[ModelReply::new("", calls)]).await;

            let state = plan(&run).slices[0].tasks[0].state.as_str();
            if legal.split(", ").any(|state| state == to) {
                assert_eq!(state, to);
            } else {
                assert_eq!(state, from);
                assert!(last_answer(&run).ends_with(&format!("It can move to: {legal}.")));
            }
        }
    }
}

#[tokio::test]
async fn a_slices_stage_follows_from_its_tasks_and_gates() {
    let mut calls = vec![set([
        slice("a", &[], &["t1", "t2"]),
        slice("b", &["a"], &["t3"]),
    ])];
    for (next, expected) in [
        (gate("a"), "ready waiting"),
        (task("t1", "blocked"), "blocked waiting"),
        (task("t2", "doing"), "active waiting"),
        (task("t2", "done"), "blocked waiting"),
        (task("t1", "doing"), "active waiting"),
        (task("t1", "done"), "unverified waiting"),
        (task("t3", "doing"), "unverified waiting"),
        (gate("a"), "passed ready"),
        (task("t1", "doing"), "active waiting"),
    ] {
        calls.push(next);
        let run = after(&[ModelReply::new("", calls.clone())]).await;
        let stages = plan(&run).slices.into_iter().map(|it| it.stage.as_str());
        assert_eq!(Vec::from_iter(stages).join(" "), expected, "{calls:?}");
    }
}

#[tokio::test]
async fn a_plan_that_is_not_well_formed_is_refused_with_the_reason() {
    let mut staged = slice("a", &[], &["t"]);
    staged["stage"] = json!("passed");
    let mut unchecked = slice("a", &[], &["t"]);
    unchecked["checks"] = json!(["lint"]);
    let many: Vec<_> = (0..501).map(|n| format!("t{n}")).collect();
    let many: Vec<_> = many.iter().map(String::as_str).collect();
    for (proposal, reason) in [
        (set([]), "1 to 100 slices"),
        (set([slice("a", &[], &many)]), "at most 500 tasks"),
        (set([slice("a", &[], &[])]), "has no tasks"),
        (set([slice("a/b", &[], &["t"])]), "is not 1 to 64 letters"),
        (
            set([slice("a", &["z"], &["t"])]),
            "no slice \"z\". There are: a.",
        ),
        (
            set([slice("a", &[], &["t"]), slice("b", &[], &["t"])]),
            "Two tasks have the id t",
        ),
        (
            set([slice("a", &["b"], &["t"]), slice("b", &["a"], &["u"])]),
            "never begin: a, b.",
        ),
        (set([unchecked]), "no check \"lint\". There are: tests."),
        (set([staged]), "'stage' was unexpected"),
    ] {
        let run = after(&[step([proposal])]).await;
        assert!(
            run.last_error().unwrap().contains(reason),
            "{:?}",
            run.last_error()
        );
        assert_eq!(standing(&run), "");
    }
}

#[tokio::test]
async fn a_rewrite_keeps_only_the_progress_that_still_means_the_same() {
    let finish = |id| [task(id, "doing"), task(id, "done")];
    let first = set([
        slice("a", &[], &["t1"]),
        slice("b", &[], &["t2", "t3", "t4"]),
    ]);
    let mut changed = slice("b", &[], &["t2", "t3", "t4"]);
    changed["tasks"][1]["title"] = json!("Something harder");
    let run = after(&[
        step([first.clone(), first]),
        ModelReply::new("", ["t1", "t2", "t3"].into_iter().flat_map(finish)),
        step([gate("a"), task("t4", "doing")]),
        step([set([slice("a", &[], &["t1"]), changed])]),
    ])
    .await;

    assert_eq!(
        standing(&run),
        "a passed: t1 done; b active: t2 done, t3 todo, t4 todo"
    );
    assert_eq!(plan(&run).replans, 1);
}

#[tokio::test]
async fn the_replan_past_the_limit_changes_nothing_and_pauses_and_a_resume_allows_as_many_again() {
    let bench = Bench::new().await;
    let script: Vec<_> = (0..8)
        .map(|n| step([set([slice("a", &[], &[&format!("t{n}")])])]))
        .collect();
    for kept in ["t2", "t5"] {
        let run = bench
            .run(bench.planner(Mode::Automatic).max_replans(2), &script)
            .await;
        assert_eq!(run.reason(), Some(Reason::NeedsPerson));
        assert_eq!(standing(&run), format!("a ready: {kept} todo"));
    }
}

#[tokio::test]
async fn the_agents_own_check_binds_it_until_it_is_removed() {
    let add = call(
        "check_add",
        json!({"name": "mine", "command": ["false"], "slice": "a"}),
    );
    let mut script = vec![
        step([
            set([slice("a", &[], &["t"])]),
            add,
            task("t", "doing"),
            task("t", "done"),
        ]),
        step([gate("a")]),
    ];
    assert_eq!(standing(&after(&script).await), "a unverified: t done");

    script.extend([
        step([call("check_remove", json!({"name": "mine"})), gate("a")]),
        done(),
    ]);
    let run = after(&script).await;
    assert_eq!(
        (run.status(), plan(&run).restored),
        (RunStatus::Completed, vec![])
    );
}

#[tokio::test]
async fn what_the_agent_wrote_stays_text_in_markdown() {
    let mut hostile = slice("a", &[], &["t"]);
    hostile["tasks"][0]["title"] = json!("x\n- [x] <b>forged</b> [link](y)");
    let run = after(&[step([set([hostile]), task("t", "blocked")])]).await;
    assert_eq!(
        plan(&run).to_markdown(),
        "## a: a (blocked)\n\n\
         - [ ] t: x - \\[x\\] \\<b\\>forged\\</b\\> \\[link\\](y) (blocked): because\n\n\
         ## Checks\n\n- tests: not run\n"
    );
}
