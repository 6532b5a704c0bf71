//! What a condition sees, and what its operators and helpers make of it.

use crate::support::*;

async fn all_hold(conditions: &[&str], args: Value) {
    for condition in conditions {
        assert_eq!(
            holds(condition, args.clone()).await,
            Ok(true),
            "{condition}"
        );
        assert_eq!(
            holds(&format!("!({condition})"), args.clone()).await,
            Ok(false),
            "{condition}"
        );
    }
}

#[tokio::test]
async fn numbers_compare_and_add_as_on_paper_however_they_are_written() {
    let args = json!({"ten": 10, "also": 10.0, "dime": 0.1, "big": u64::MAX, "cents": [0.1, 0.2, 1], "huge": 1e300});
    let conditions = [
        "args.ten == 10.0 && args.also == 10 && args.ten == 10u",
        "args.ten + 1 == 11 && args.ten + 0.5 == 10.5 && args.also - 11 == -1",
        "args.dime + 0.2 == 0.3 && args.dime * 3 <= 0.3 && 1.1 * 1.1 == 1.21",
        "args.ten / 4 == 2.5 && args.ten % 3 == 1 && 10.5 % 3 == 1.5",
        "args.ten > 9.99 && args.dime < 1 && args.ten in [10.0] && [10.0] == [args.ten]",
        "args.big - 1 == 18446744073709551614u && args.big > 9223372036854775807",
        "args.big + 1 > args.big - 4096 && args.huge + 1 > args.big",
        "sum(args.cents) == 1.3 && args.cents.sum() == 1.3 && sum([]) == 0",
        "'a' + 'b' == 'ab' && [1] + [2] == [1, 2]",
    ];
    all_hold(&conditions, args).await;
}

#[tokio::test]
async fn macros_optionals_patterns_and_times_work() {
    let args = json!({"n": [1, 2, 3], "map": {"b": 1, "a": 2, "c": 3}, "text": " Ab,c "});
    let conditions = [
        "args.n.all(x, x > 0) && args.n.exists(x, x == 2) && args.n.exists_one(x, x > 2)",
        "args.n.filter(x, x > 1).map(x, x * 2) == [4, 6] && args.n.map(x, x > 2, x) == [3]",
        "args.map.map(key, key) == ['a', 'b', 'c'] && last(args.n) == 3 && args.n[1] == 2",
        "has(args.map.a) && !has(args.none) && args.?none.orValue(7) == 7 && 'n' in args",
        "args.text.trim().lowerAscii().split(',') == ['ab', 'c'] && args.text.substring(1, 2) == 'A'",
        "args.text.matches('^ A.,') && !matches(args.text, 'z') && type(args.text) == string",
        "now - duration('1h') < now && now > timestamp('2020-01-01T00:00:00Z')",
        "timestamp('2030-01-01T23:00:00Z').getHours('Europe/Berlin') == 0",
        "args.n.all(args, args < 4)",
    ];
    all_hold(&conditions, args).await;
}

#[tokio::test]
async fn a_condition_sees_the_tool_the_run_and_the_history() {
    let condition = "size(history) == 3 && tool.name == 'look' && tool.effect == 'read_only'
        && run.goal == 'Work' && run.labels.team == 'a' && run.context.tier == 2
        && run.steps == 4 && run.cost == 0 && run.requester == 'lead' && run.scope == null
        && history.map(c, [c.tool, c.status, c.may_have_effect]) ==
            [['fetch', 'succeeded', true], ['wipe', 'denied', false], ['fetch', 'succeeded', true]]
        && {'total': 10} == history[0].result && history[0].?result.value() == {'total': 10}
        && history.map(c, c.result)[0] == {'total': 10} && 'total' in history[0].result
        && history[0].result.all(key, key == 'total') && !has(history[0].result.other)
        && history[0].result.total + 1 == 11 && history[1].result == null && history[1].args.n == 1
        && history[2].result == 'plain' && history[2].at <= now && history[1].effect == 'destructive'";
    let run = NewRun::new("Work")
        .label("team", "a")
        .context(json!({"tier": 2}))
        .requester("lead");
    let script = [
        says("fetch", r#"{"total": 10.0}"#),
        Decision::call("wipe", json!({"n": 1})),
        says("fetch", "plain"),
        says("look", ""),
    ];

    assert_eq!(
        truth(&play(&denying(condition), run, script).await),
        Ok(true)
    );
}

#[tokio::test]
async fn a_cap_holds_within_a_step_and_across_the_runs_of_a_scope() {
    let cap = "tool = 'pay'
        when = \"args.amount + sum(history.filter(c, c.tool == 'pay' && c.may_have_effect).map(c, c.args.amount)) > 0.3\"";
    let gate = gate(&format!(
        "[policy]\nremote_mutation = 'allow'\n{}",
        rule("cap", "deny", cap)
    ))
    .await;
    let pay = |amount| ProposedCall::new("pay", json!({"amount": amount}));
    let statuses = async |scope, amounts: &[f64]| {
        let script = Script(vec![Decision::calls(amounts.iter().copied().map(pay))]);
        let run = Driver::new(gate.clone(), script)
            .start(NewRun::new("Pay").scope(scope))
            .await
            .unwrap();
        Vec::from_iter(run.calls().map(|call| call.status().as_str())).join(" ")
    };

    assert_eq!(
        statuses("a", &[0.1, 0.2, 0.1]).await,
        "succeeded succeeded denied"
    );
    assert_eq!(statuses("a", &[0.01]).await, "denied");
    assert_eq!(statuses("b", &[0.3]).await, "succeeded");
}

#[tokio::test]
async fn durations_times_and_patterns_mean_what_they_say() {
    let args = json!({"span": "1h 30m", "junk": "5m later", "name": "p\u{430}ypal"});
    for condition in [
        "duration('6months') > duration('180d') && duration('30d') == duration('720h')",
        "duration(args.span) == duration('1.5h') && duration('-90m') < duration('0')",
        "timestamp('2030-01-31T09:00:00+02:00').getHours() == 7",
        "timestamp('2030-01-01T00:30:00+02:00').getFullYear() == 2029",
        r"!args.name.matches('^\\w+$') && 'paypal'.matches('^\\w{1,64}$')",
        r"!args.name.matches('^[\\w.]+$') && args.name.matches('\\W') && args.name.matches('^\\pL+$')",
        r"!'٣'.matches('\\d') && !'\u00a0'.matches('\\s') && 'éa'.matches('\\ba')",
    ] {
        assert_eq!(
            holds(condition, args.clone()).await,
            Ok(true),
            "{condition}"
        );
    }
    assert!(
        holds("duration(args.junk) > duration('1s')", args)
            .await
            .is_err()
    );
}

#[tokio::test]
async fn no_spelling_of_a_path_gets_out_of_its_folder() {
    let cases = [
        ("/srv/data", "/srv/data", true),
        ("/srv/data/a/../b.txt", "/srv/data/", true),
        ("/srv//data/./..a", "/srv/data", true),
        ("/../srv/data/a", "/srv/data", true),
        ("./notes/a", "notes", true),
        ("a", ".", true),
        ("C:\\data\\a", "C:\\data\\a", true),
        ("/srv/data/../secret", "/srv/data", false),
        ("/srv/data/a/../../data2", "/srv/data", false),
        ("/srv/data2", "/srv/data", false),
        ("/srv/data/..", "/srv/data", false),
        ("/srv/data/..\\secret", "/srv/data", false),
        ("/srv/data/a\\b/../../x", "/srv/data", false),
        ("/srv/data/a\0", "/srv/data", false),
        ("srv/data/a", "/srv/data", false),
        ("/notes/a", "notes", false),
        ("notes/../../notes/a", "notes", false),
        ("../a", ".", false),
        ("../../a", "..", false),
        ("~/a", ".", false),
        ("C:/a", ".", false),
    ];
    for (path, folder, expected) in cases {
        let args = json!({"path": path, "folder": folder});
        assert_eq!(
            holds("within(args.path, args.folder)", args).await,
            Ok(expected),
            "{path} in {folder}"
        );
    }
}

#[tokio::test]
async fn a_host_is_the_one_that_would_be_reached_or_else_an_error() {
    let is = async |url, host| {
        holds(
            "host(args.url) == args.host",
            json!({"url": url, "host": host}),
        )
        .await
    };
    for (url, host) in [
        ("https://Shop.Example.:8443/a?b#c", "shop.example"),
        ("https://shop.example@other.example/", "other.example"),
        ("https://other.example#@shop.example", "other.example"),
        ("https://bücher.example", "xn--bcher-kva.example"),
        ("http://0x7f.1/", "127.0.0.1"),
        ("ssh://git@SHOP.example/repo", "shop.example"),
        ("http://[::1]:80/", "[::1]"),
    ] {
        assert_eq!(is(url, host).await, Ok(true), "{url}");
    }
    for url in [
        "shop.example/a",
        "https://shop.example\\@other.example",
        "https://shop\t.example",
        "file:///a",
        "https:///shop.example",
    ] {
        assert!(
            is(url, "shop.example")
                .await
                .unwrap_err()
                .contains("`host`"),
            "{url}"
        );
    }
}

#[tokio::test]
async fn a_failure_is_explained_without_any_value() {
    let args = json!({"text": "hunter2", "n": 4711, "list": [4711], "map": {}, "none": null});
    for (condition, expected) in [
        ("args.missing > 1", "there is no field `missing`"),
        ("args.text > 1", "`>` cannot take text and a number"),
        (
            "args.text + args.n == 1",
            "`+` cannot take text and a number",
        ),
        ("args.n / 0 > 1", "divides by zero"),
        ("args.list[args.n] == 1", "no item"),
        ("args.map[args.text] == 1", "lacks the key"),
        ("args.none.a == 1", "null has no such field"),
        ("int(args.text) == 1", "`int`"),
        ("timestamp(args.text) < now", "`timestamp`"),
        ("sum([args.text]) > 1", "found text"),
        ("last(args.list.filter(x, false)) == 1", "empty list"),
        (
            "args.n.startsWith('a')",
            "`startsWith` cannot take a number and text",
        ),
        ("args.text", "it gives text, not true or false"),
    ] {
        let why = holds(condition, args.clone()).await.unwrap_err();
        assert!(
            why.starts_with("The rule `r`") && why.contains(expected),
            "{condition}: {why}"
        );
        assert!(!why.contains("hunter2") && !why.contains("4711"), "{why}");
    }
}

#[tokio::test]
async fn work_is_bounded_and_no_operator_hides_that_it_ran_out() {
    let args = json!({"n": Vec::from_iter(0..1000), "text": "a".repeat(64_000)});
    for condition in [
        "args.n.exists(a, args.n.exists(b, args.n.exists(c, args.n.exists(d, false))))",
        "args.n.all(a, args.n.all(b, true)) || true",
        "size(args.n.map(a, args.n)) > 0",
        "size(args.n.map(a, args.text + args.text)) > 0",
        "args.n.exists(a, args.text.contains('b'))",
        "args.n.exists(a, args.?text.orValue('') == '')",
        "args.n.exists(a, -1 in args.n)",
    ] {
        let text = format!("[policy]\nmax_work = 50000\n{}", denying(condition));
        let run = play(&text, "Work", [Decision::call("look", args.clone())]).await;
        assert!(
            truth(&run).unwrap_err().contains("max_work of 50000"),
            "{condition}"
        );
    }
    assert_eq!(
        holds("sum(args.n.map(a, a * 2)) == 999000", args).await,
        Ok(true)
    );
}

#[tokio::test]
async fn the_deepest_expressions_that_load_are_worked_out() {
    let shapes: [fn(usize) -> String; 3] = [
        |depth| format!("args.n{} > 0", " + 1".repeat(depth)),
        |depth| format!("{}true{}", "[1].all(x, ".repeat(depth), ")".repeat(depth)),
        |depth| format!("size({}args.n{}) > 0", "[".repeat(depth), "]".repeat(depth)),
    ];
    for shape in shapes {
        let loads = |depth: &usize| RulePolicy::parse(&denying(&shape(*depth)), &specs()).is_ok();
        let deepest = (1..100).take_while(loads).last().unwrap();
        assert!((12..40).contains(&deepest), "{deepest}");
        assert_eq!(holds(&shape(deepest), json!({"n": 1})).await, Ok(true));
    }
}

#[tokio::test]
async fn a_named_value_fails_only_the_conditions_that_come_to_need_it() {
    let under = async |condition| {
        let values = "[policy.let]\ntwice = 'once * 2'\nonce = 'args.n'\nbroken = 'args.none'\nlater = 'broken'\n";
        let text = format!("{values}{}", denying(condition));
        truth(&play(&text, "Work", [Decision::call("look", json!({"n": 2}))]).await)
    };

    assert_eq!(under("twice == 4").await, Ok(true));
    assert_eq!(under("once == 3 && later == 1").await, Ok(false));
    assert!(
        under("later != 1")
            .await
            .unwrap_err()
            .ends_with(": in `broken`, there is no field `none`.")
    );
}

#[tokio::test]
async fn lists_and_texts_can_be_taken_apart_and_put_together() {
    let args = json!({"legs": [[3, 1.5], [], [[7]]], "text": "é ab-12, cd-345"});
    for condition in [
        "args.legs.flatten() == [3, 1.5, [7]] && args.legs.flatten(2) == [3, 1.5, 7]",
        "min(args.legs[0]) == 1.5 && args.legs[0].max() == 3 && max(1, 9.5, 2) == 9.5",
        "math.least(2, 1) == 1 && math.greatest(['a', 'b']) == 'b' && max(now, now - duration('1h')) == now",
        "['a', 'b'].join() == 'ab' && ['a', 'b'].join(', ') == 'a, b'",
        "args.text.replace('-', '') == 'é ab12, cd345' && args.text.replace('-', '', 1) == 'é ab12, cd-345'",
        "args.text.indexOf('-') == 4 && args.text.indexOf('-', 5) == 11 && args.text.indexOf('?') == -1",
        "args.legs[0].indexOf(1.5) == 1",
        "args.text.findAll('[a-z]+-([0-9]+)') == ['ab-12', 'cd-345']",
        "regex.extractAll(args.text, '[a-z]+-([0-9]+)') == ['12', '345'] && regex.extractAll('', 'x') == []",
    ] {
        assert_eq!(
            holds(condition, args.clone()).await,
            Ok(true),
            "{condition}"
        );
    }
    for (condition, problem) in [
        ("min([]) == 1", "`min` met an empty list"),
        (
            "max(1, 'a') == 1",
            "`max` cannot compare text with a number",
        ),
        ("[1].join() == ''", "`join` takes text, not a number"),
    ] {
        assert!(
            holds(condition, args.clone())
                .await
                .unwrap_err()
                .contains(problem),
            "{condition}"
        );
    }
}

#[tokio::test]
async fn a_text_that_would_grow_past_the_limit_on_work_is_never_made() {
    let args = json!({"text": "a".repeat(400_000)});
    for condition in [
        "args.text.replace('a', args.text) == ''",
        "args.text.split('').join(args.text) == ''",
    ] {
        assert!(
            holds(condition, args.clone())
                .await
                .unwrap_err()
                .contains("max_work"),
            "{condition}"
        );
    }
}

#[tokio::test]
async fn a_rule_sees_the_users_replies_and_the_labels_of_earlier_calls() {
    let condition = "run.replies == ['First.', 'Yes.'] && !tool.untrusted && tool.destinations == [] && \
        history.map(c, [c.untrusted, c.trusted_fields, c.private_fields]) == \
        [[true, ['recipients'], []], [false, [], ['passport_number', 'pin']]]";
    let script = vec![
        says("mail", ""),
        says("profile", ""),
        Decision::ask("Go on?"),
        says("look", ""),
    ];
    let driver = Driver::new(gate(&denying(condition)).await, Script(script));
    let (operator, id) = (
        driver.gate().operator(),
        driver.enqueue("Work").await.unwrap().id().clone(),
    );
    operator.steer(&id, "First.", "ann").await.unwrap();
    driver.resume(&id).await.unwrap();
    operator.reply(&id, "Yes.", "ann").await.unwrap();
    assert_eq!(truth(&driver.resume(&id).await.unwrap()), Ok(true));
}
