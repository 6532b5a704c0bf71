//! How rules make a verdict together.

use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use crate::support::*;

fn pay() -> [Decision; 1] {
    [Decision::call("pay", json!({"amount": 600}))]
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 48, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn the_strictest_matching_rule_wins_in_any_order(
        (rules, shuffled) in prop::collection::vec((0..4_usize, 0..3_usize, any::<bool>()), 1..6)
            .prop_map(|rules| Vec::from_iter(rules.into_iter().enumerate()))
            .prop_flat_map(|rules| (Just(rules.clone()), Just(rules).prop_shuffle())),
    ) {
        let judged = |rules: &[(usize, (usize, usize, bool))]| {
            let text: String = rules.iter().map(|&(index, (outcome, when, is_shadow))| {
                let when = ["args.amount > 500", "args.amount > 700", "args.to == ''"][when];
                let mode = if is_shadow { "shadow" } else { "enforce" };
                let keys = format!("tool = 'p*'\nwhen = \"{when}\"\nmode = '{mode}'");
                rule(&format!("r{index}"), Outcome::ALL[outcome].as_str(), &keys)
            }).collect();
            let runtime = tokio::runtime::Builder::new_current_thread().enable_time().build().unwrap();
            verdict(&runtime.block_on(play(&text, NewRun::new("Pay").id("r".parse().unwrap()), pay())))
        };
        let enforced = rules.iter().filter(|(_, (_, _, is_shadow))| !is_shadow);
        let answers = enforced.filter_map(|&(_, (outcome, when, _))| [Some(Outcome::ALL[outcome]), None, Some(Outcome::Deny)][when]);

        prop_assert_eq!(judged(&rules).outcome, answers.max().unwrap_or(Outcome::RequireApproval));
        prop_assert_eq!(judged(&rules), judged(&shuffled));
    }
}

#[tokio::test]
async fn a_verdict_names_the_first_of_its_rules_and_gives_the_reasons_of_all() {
    let text = [
        rule("b", "deny", ""),
        rule("a", "deny", "reason = 'Too much.'"),
        rule("c", "allow", ""),
    ];
    let verdict = verdict(&play(&text.concat(), "Pay", pay()).await);

    assert_eq!(verdict.rule.unwrap(), "a");
    assert_eq!(
        verdict.reason.unwrap(),
        "Too much. The rule `b` forbids it."
    );
}

#[tokio::test]
async fn a_rule_that_fails_denies_the_call_and_is_named() {
    let text = rule("small", "allow", "tool = 'pay'\nwhen = 'args.extra.n < 5'");
    let run = play(&text, "Pay", pay()).await;
    let verdict = verdict(&run);

    assert_eq!(
        (
            verdict.outcome,
            verdict.policy_failed,
            verdict.rule.unwrap()
        ),
        (Outcome::Deny, true, "small".into())
    );
    assert_eq!(run.status(), RunStatus::Completed);
}

#[tokio::test]
async fn a_shadow_rule_is_recorded_and_changes_nothing_until_it_is_enforced() {
    let shadows = [
        rule("stop", "abort", "mode = 'shadow'"),
        rule("torn", "allow", "mode = 'shadow'\nwhen = '1 / 0 > 1'"),
    ];
    let text = format!("[policy]\nremote_mutation = 'allow'\n{}", shadows.concat());
    let gate = gate(&text).await;
    let run = Driver::new(gate.clone(), Script(pay().into()))
        .start("Pay")
        .await
        .unwrap();
    let recorded = verdict(&run);
    let shadows: Vec<_> = recorded
        .shadows
        .iter()
        .map(|shadow| (shadow.rule.as_deref().unwrap(), shadow.outcome))
        .collect();

    assert_eq!(
        (recorded.outcome, recorded.policy_failed),
        (Outcome::Allow, false)
    );
    assert_eq!(shadows, [("stop", Outcome::Abort), ("torn", Outcome::Deny)]);
    let recheck = async |policy| {
        Recheck::new(policy)
            .run(&gate.reader(), run.id())
            .await
            .unwrap()
            .differences
    };
    assert_eq!(recheck(policy(&text)).await, []);
    assert_eq!(
        recheck(policy(&text).enforcing_shadows()).await[0].now,
        Ruling::Judged(Outcome::Abort)
    );
}

const GROUPS: &str = "[policy.groups]\nfinance = ['cfo', 'clerk', 'lead']\nlegal = ['counsel']\n";

#[tokio::test]
async fn every_rule_that_asks_gets_its_own_approvers_and_never_the_requester() {
    let rules = [
        rule("a", "require_approval", "approvers = 2\ngroup = 'finance'"),
        rule("b", "require_approval", "group = 'legal'"),
    ];
    let driver = Driver::new(
        gate(&format!("{GROUPS}{}", rules.concat())).await,
        Script(pay().into()),
    );
    let run = driver
        .start(NewRun::new("Pay").requester("lead"))
        .await
        .unwrap();
    let hash = run.pending_approvals().next().unwrap().hash();
    let vote = async |by| {
        driver
            .gate()
            .operator()
            .approve(run.id(), &Answer::new(by, hash))
            .await
            .map(|run| run.pending_approvals)
            .ok()
    };

    assert_eq!([vote("lead").await, vote("intern").await], [None, None]);
    assert_eq!(
        [vote("cfo").await, vote("cfo").await, vote("clerk").await],
        [Some(1), None, Some(1)]
    );
    assert_eq!(vote("counsel").await, Some(0));
}

#[tokio::test]
async fn an_approval_that_only_the_requester_could_give_is_a_denial_unless_the_rule_allows_it() {
    for (keys, expected) in [
        ("", Outcome::Deny),
        ("allow_requester = true", Outcome::RequireApproval),
    ] {
        let text = format!(
            "{GROUPS}{}",
            rule("a", "require_approval", &format!("group = 'legal'\n{keys}"))
        );
        let run = play(&text, NewRun::new("Pay").requester("counsel"), pay()).await;
        assert_eq!(verdict(&run).outcome, expected);
    }
}

#[test]
fn the_identity_changes_with_whatever_a_verdict_can_depend_on_and_nothing_else() {
    let keys = "tool = 'pay'\nwhen = '''\nlimit <\nargs.amount'''\nreason = 'Why'\napprovers = 2\ngroup = 'finance'";
    let text = format!(
        "[policy]\nmax_work = 900\nread_only = 'allow'\n{GROUPS}[policy.let]\nlimit = '500'\n{}",
        rule("a", "require_approval", keys)
    );
    let after = |old, new| policy(&text.replace(old, new)).identity().to_owned();
    let identity = policy(&text).identity().to_owned();

    for (old, new) in [
        ("900", "901"),
        ("'allow'", "'deny'"),
        ("clerk", "intern"),
        ("500", "5"),
        ("'a'", "'b'"),
        ("'pay'", "'p*'"),
        (" <", " >"),
        ("Why", "So"),
        ("= 2", "= 1"),
        ("reason", "mode = 'shadow'\nreason"),
    ] {
        assert_ne!(after(old, new), identity, "{old}");
    }
    for (old, new) in [
        ("\n", "\r\n"),
        ("[[", "# Checked.\n[["),
        ("counsel", "judge"),
        ("read_only = 'allow'", ""),
    ] {
        assert_eq!(after(old, new), identity, "{old}");
    }
}
