//! What is wrong with a policy is said when it loads, at its line and column.

use crate::support::*;

/// `§` marks the place that the error must name.
#[track_caller]
fn refuses(marked: &str, expected: &str) {
    for marked in [
        marked.to_owned(),
        format!("\u{feff}{}", marked.replace('\n', "\r\n")),
    ] {
        let (before, _) = marked.split_once('§').unwrap();
        let place = (
            before.split('\n').count(),
            before
                .rsplit(['\n', '\u{feff}'])
                .next()
                .unwrap()
                .chars()
                .count()
                + 1,
        );
        let error: PolicyError =
            RulePolicy::parse(&marked.replace('§', ""), &specs()).expect_err(&marked);
        assert!(error.message().contains(expected), "{error}\n{marked}");
        assert_eq!((error.line(), error.column()), place, "{error}\n{marked}");
    }
}

fn paying(when: &str) -> String {
    rule("r", "deny", &format!("tool = 'pay'\nwhen = {when}"))
}

#[test]
fn a_name_that_no_call_can_have_is_refused() {
    for (condition, expected) in [
        (
            "args.§ammount > 500",
            "`args` has no `ammount`; did you mean `amount`?",
        ),
        ("has(args.§ammount)", "`ammount`"),
        ("args.?§ammount.orValue(0) > 1", "`ammount`"),
        ("args['§ammount'] > 1", "`ammount`"),
        ("args.amount.§cents > 1", "`args.amount` has no `cents`"),
        ("args.lines[0].§prize > 1", "did you mean `price`?"),
        (
            "args.lines.filter(l, true).exists(l, l.§prize > 1)",
            "`l` has no `prize`",
        ),
        ("args.lines.§price > 1", "has no `price`"),
        (
            "§arg.amount > 1",
            "nothing is named `arg`; did you mean `args`?",
        ),
        ("run.§gaol == ''", "did you mean `goal`?"),
        ("last(history).§reslt == 1", "did you mean `result`?"),
        ("history.§tool == 'pay'", "it is a list"),
        (
            "history.exists(c, c.tool == §'pya')",
            "`c.tool` is never 'pya'",
        ),
        (
            "history.exists(c, c.status in ['failed', §'ok'])",
            "is never 'ok'",
        ),
        ("tool.effect != §'readonly'", "did you mean `read_only`?"),
        ("origin(args.to) != §'users'", "did you mean `user`?"),
        ("args.speed == §'quick'", "there is `fast`, `slow`"),
        ("args.amount == §'500'", "it is not text"),
        ("args.to == §500", "is never a number"),
        ("now - duration(§'1h and 5m') < now", "'30d'"),
        (
            "now > timestamp(§'2030-01-31')",
            "as in '2030-01-31T09:00:00Z'",
        ),
        ("§args.amount", "must be true or false"),
        ("args.to.§startswith('a')", "did you mean `startsWith`?"),
        ("§len(args.to) > 1", "there is no function `len`"),
        ("§within(args.to)", "takes 2"),
        ("args.to.§host() == ''", "as in host(x)"),
        ("args.to.matches(§'(')", "unclosed group"),
        ("args.to.§matches(args.to)", "written out"),
    ] {
        refuses(&paying(&format!("\"{condition}\"")), expected);
    }
}

#[test]
fn any_argument_may_be_tested_for_and_one_that_no_tool_has_is_a_warning() {
    let warnings = |condition: &str| {
        let policy = policy(&paying(&format!("\"{condition}\"")));
        Vec::from_iter(policy.warnings().iter().map(|it| it.message().to_owned()))
    };
    assert_eq!(warnings("'to' in args && args.to == 'x'"), [""; 0]);
    assert_eq!(warnings("'url' in args && host(args.url) == 'x'").len(), 1);
    assert!(warnings("'ammount' in args")[0].ends_with("did you mean `amount`?"));
}

#[test]
fn what_a_schema_leaves_open_is_accepted() {
    let fits = |schema: Value| {
        let tools = [ToolSpec::new("pay", "", Effect::ReadOnly, schema)];
        RulePolicy::parse(&paying("'args.a.b > 1'"), &tools).is_ok()
    };
    let a = json!({"properties": {"a": {"properties": {"b": {}}}}});
    for open in [
        json!({}),
        json!({"properties": {"a": {"type": "object"}}}),
        json!({"properties": {}, "additionalProperties": true}),
        json!({"properties": {}, "patternProperties": {"^a": {}}}),
        json!({"properties": {}, "required": ["a"]}),
        json!({"oneOf": [{"properties": {"c": {}}}, a]}),
        json!({"$ref": "#/$defs/all", "$defs": {"all": {"allOf": [{"$ref": "#"}, a]}}}),
        json!({"properties": {"a": {"anyOf": [{"type": "object"}, {"type": "null"}]}}}),
    ] {
        assert!(fits(open.clone()), "{open}");
    }
    for closed in [
        json!({"additionalProperties": false}),
        json!({"properties": {"a": {"properties": {"c": {}}}}}),
    ] {
        assert!(!fits(closed.clone()), "{closed}");
    }
}

#[test]
fn a_place_is_found_however_its_string_is_written() {
    for when in [
        r#"'args.to == "é😀" && args.§ammount > 1'"#,
        r#""args.to == \"\u00e9\\\\\" &&\n\targs.§ammount > 1""#,
        "'''\n  args.amount > 1 &&\n  args.§ammount > 1'''",
        "\"\"\"\\\n  args.amount > 1 && \\\n\n  args.§ammount > 1\"\"\"",
    ] {
        refuses(&paying(when), "`ammount`");
    }
}

#[test]
fn a_syntax_error_is_pointed_at() {
    for (when, expected) in [
        ("'args.amount >§'", "ends too soon"),
        ("'args.amount §= 5'", "compare with `==`"),
        ("'args.amount > 5 §and true'", "write `&&`"),
        ("'args.to == §“a”'", "straight quotes"),
        (
            "'''\nargs.to == \"é\" &&\n  \"é\" > §> 5'''",
            "syntax error at `>`",
        ),
        ("'§ '", "empty"),
    ] {
        refuses(&paying(when), expected);
    }
}

#[test]
fn an_expression_past_a_limit_is_refused() {
    refuses(
        &paying(&format!("'§{}true'", "true && ".repeat(600))),
        "4096 characters",
    );
    for deep in [
        "(".repeat(4000),
        format!("1{}", "+1".repeat(2000)),
        format!("args{}", ".a".repeat(2000)),
        "[".repeat(4000),
    ] {
        refuses(&paying(&format!("'§{deep}'")), "too deeply");
    }
}

#[test]
fn a_table_that_cannot_mean_what_it_says_is_refused() {
    let asking = |keys| {
        format!(
            "[policy.groups]\nfinance = ['cfo', 'cfo']\n{}",
            rule("r", "require_approval", keys)
        )
    };
    for (text, expected) in [
        (
            rule("r", "deny", "tool = §'pai'"),
            "`pai` matches no tool; did you mean `pay`?",
        ),
        (
            rule("r", "deny", "tool = ['pay', §'fs_*']"),
            "`fs_*` matches no tool",
        ),
        (rule("r", "deny", "tool = §'pay|look'"), "write a list"),
        (rule("r", "deny", "tool = §'[p'"), "not a glob"),
        (rule("r", "deny", "tool = §[]"), "a list of them"),
        (rule("r", "deny", "§wen = 'true'"), "`wen`"),
        (
            rule("r", "deny", "approvers = §2"),
            "only a rule or a cap whose outcome",
        ),
        (
            rule("r", "deny", "") + "[[policy.rule]]\noutcome = 'allow'\nname = §'r'",
            "another rule",
        ),
        (asking("group = §'finanse'"), "did you mean `finance`?"),
        (
            asking("approvers = 2\ngroup = §'finance'"),
            "needs 2 of `finance`, which has 1",
        ),
        (
            "[policy.groups]\na = [§' cfo']".into(),
            "no space around it",
        ),
        ("[policy.let]\n§args = '1'".into(), "already has a meaning"),
        ("[policy.let]\n§a-b = '1'".into(), "cannot be a name"),
        ("[policy.let]\na = '§b'\nb = 'a + 1'".into(), "a -> b -> a"),
        (
            format!("[policy.let]\na = 'args.§path'\n{}", paying("'a == 1'")),
            "has no `path`",
        ),
    ] {
        refuses(&text, expected);
    }
}

#[test]
fn a_condition_that_fits_only_some_of_its_tools_is_warned_of_unless_it_asks_first() {
    let closed = ToolSpec::new("ping", "", Effect::ReadOnly, json!({"properties": {}}));
    let tools = [specs().remove(0), closed];
    let warnings = |when| {
        RulePolicy::parse(&rule("r", "deny", &format!("when = \"{when}\"")), &tools)
            .unwrap()
            .warnings()
            .to_vec()
    };

    assert!(
        warnings("args.amount > 5")[0]
            .message()
            .contains("does not fit `ping`")
    );
    assert_eq!(warnings("has(args.amount) && args.amount > 5"), []);
    assert_eq!(warnings("tool.name == 'pay' && args.amount > 5"), []);
}
