//! `[[policy.cap]]`.

use crate::support::*;

fn cap(keys: &str) -> String {
    format!("[[policy.cap]]\nname = 'daily'\n{keys}\n")
}

async fn verdicts(text: &str, calls: &[(&str, Value)]) -> Vec<journal::CallJudged> {
    let (gate, mut verdicts) = (gate(text).await, Vec::new());
    for (tool, args) in calls {
        let script = Script(vec![Decision::call(*tool, args.clone())]);
        verdicts.push(verdict(
            &Driver::new(gate.clone(), script)
                .start("Pay")
                .await
                .unwrap(),
        ));
    }
    verdicts
}

fn outcomes(verdicts: &[journal::CallJudged]) -> String {
    Vec::from_iter(verdicts.iter().map(|it| it.outcome.as_str())).join(" ")
}

#[tokio::test]
async fn a_cap_sums_what_it_is_told_for_each_key_among_the_calls_that_it_covers() {
    let text = "[policy]\nremote_mutation = 'allow'\n[policy.let]\nnet = 'args.amount * 2'\n"
        .to_owned()
        + &cap(
            "tool = 'pay'\nwhen = \"args.?speed.orValue('slow') == 'slow'\"\nsum = 'net'\n\
                by = 'args.to.lowerAscii()'\nwindow = '24h'\nmax = 0.6\nreason = 'Ask finance.'",
        );
    let pay = |amount: f64, to| ("pay", json!({"amount": amount, "to": to}));
    let found = verdicts(
        &text,
        &[
            pay(0.1, "kim"),
            pay(0.2, "KIM"),
            pay(0.01, "kim"),
            pay(0.3, "lee"),
            ("pay", json!({"amount": 9, "to": "kim", "speed": "fast"})),
            pay(-1.0, "kim"),
            ("pay", json!({"to": "kim"})),
        ],
    )
    .await;

    assert_eq!(outcomes(&found), "allow allow deny allow allow deny deny");
    let reason = found[2].reason.as_deref().unwrap();
    assert!(
        reason.contains("needs 0.02, and 0 is left") && reason.ends_with("Ask finance."),
        "{reason}"
    );
    assert_eq!(found[2].caps[0].used.to_string(), "0.6");
    assert!(
        found[6]
            .reason
            .as_deref()
            .unwrap()
            .contains("there is no field `amount`")
    );
}

#[tokio::test]
async fn a_key_that_is_null_is_missing_unless_it_is_the_runs() {
    let calls = [("look", json!({"n": null}))];
    for (by, expected) in [
        ("args.n", "deny"),
        ("[1, args.n]", "deny"),
        ("run.scope", "allow"),
    ] {
        let found = verdicts(&cap(&format!("by = '{by}'\nmax = 1")), &calls).await;
        assert_eq!(outcomes(&found), expected, "{by}");
    }
}

#[tokio::test]
async fn a_cap_makes_a_verdict_stricter_and_never_milder() {
    let asking = cap("max = 0\noutcome = 'require_approval'\napprovers = 2");
    let calls = [("look", json!({})), ("wipe", json!({}))];
    assert_eq!(
        outcomes(&verdicts(&asking, &calls).await),
        "require_approval deny"
    );

    let allowed = rule("all", "allow", "") + &cap("max = 1");
    assert_eq!(outcomes(&verdicts(&allowed, &calls).await), "allow deny");
    let shadow = verdicts(&cap("max = 0\nmode = 'shadow'"), &calls[..1]).await;
    assert_eq!(
        (shadow[0].outcome, shadow[0].shadows[0].outcome),
        (Outcome::Allow, Outcome::Deny)
    );
}

#[test]
fn a_faulty_cap_is_refused_with_its_line() {
    for (keys, expected) in [
        ("max = -1", "not negative"),
        ("max = nan", "is a number"),
        ("window = '1 fortnight'\nmax = 1", "a duration such as"),
        ("window = '0s'\nmax = 1", "a duration such as"),
        ("per = 'day'\nwindow = '1h'\nmax = 1", "not both"),
        ("window = '1 month'\nmax = 1", "months differ"),
        ("per = '24h'\nmax = 1", "write `window`"),
        ("outcome = 'allow'\nmax = 1", "`deny` or `require_approval`"),
        ("sum = 'args.to'\ntool = 'pay'\nmax = 1", "must be a number"),
        (
            "sum = 'args.amuont'\ntool = 'pay'\nmax = 1",
            "did you mean `amount`",
        ),
        ("by = 'size(history)'\nmax = 1", "cannot use `history`"),
        ("tool = 'pya'\nmax = 1", "matches no tool"),
        ("approvers = 2\nmax = 1", "has approvers"),
        ("limit = 1\nmax = 1", "unknown field"),
    ] {
        let error = RulePolicy::parse(&cap(keys), &specs()).unwrap_err();
        assert!(
            error.line() == 3 && error.message().contains(expected),
            "{keys}: {error}"
        );
    }
    let twice = RulePolicy::parse(&(rule("daily", "deny", "") + &cap("max = 1")), &specs());
    assert!(
        twice
            .unwrap_err()
            .message()
            .contains("another rule is named")
    );
}
