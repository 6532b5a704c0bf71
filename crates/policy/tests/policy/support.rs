//! Runs of a few tools under a policy's text.

pub(crate) use serde_json::{Value, json};
pub(crate) use stepgate_core::*;
pub(crate) use stepgate_policy::{PolicyError, RulePolicy};

/// `pay` has a schema. The others take anything, and give back what [`says`] was given. Only `look` and
/// `profile` are labelled as trusted.
pub(crate) fn specs() -> Vec<ToolSpec> {
    let pay = json!({
        "type": "object",
        "properties": {
            "amount": {"type": "number"},
            "to": {"type": "string"},
            "speed": {"enum": ["slow", "fast"]},
            "lines": {"type": "array", "items": {"$ref": "#/$defs/line"}},
            "extra": {"type": "object"},
        },
        "$defs": {"line": {"type": "object", "properties": {"price": {"type": "number"}}}},
    });
    let any = |name, effect| ToolSpec::new(name, "", effect, json!({"type": "object"}));
    let labels = FlowLabels::default;
    vec![
        ToolSpec::new("pay", "", Effect::RemoteMutation, pay),
        any("look", Effect::ReadOnly).trusted(),
        any("fetch", Effect::ReadOnly),
        any("wipe", Effect::Destructive),
        any("mail", Effect::ReadOnly).with_flow(labels().with_trusted_fields(["recipients"])),
        any("profile", Effect::ReadOnly)
            .trusted()
            .with_flow(labels().with_private_fields(["passport_number", "pin"])),
        any("send", Effect::RemoteMutation).with_flow(labels().with_destinations(["to"])),
        any("save", Effect::LocalMutation)
            .with_flow(labels().with_destinations(Destinations::Nowhere)),
    ]
}

pub(crate) fn policy(text: &str) -> RulePolicy {
    RulePolicy::parse(text, &specs()).unwrap_or_else(|error| panic!("{error}\n{text}"))
}

pub(crate) fn rule(name: &str, outcome: &str, keys: &str) -> String {
    format!("[[policy.rule]]\nname = '{name}'\noutcome = '{outcome}'\n{keys}\n")
}

/// A policy that denies a call of `look` if `condition` holds.
pub(crate) fn denying(condition: &str) -> String {
    rule(
        "r",
        "deny",
        &format!("tool = 'look'\nwhen = '''{condition} '''"),
    )
}

pub(crate) async fn gate(text: &str) -> Gate {
    let store = SqliteStore::in_memory().await.unwrap();
    gate_on(&store, text).build().unwrap()
}

pub(crate) fn gate_on(store: &SqliteStore, text: &str) -> GateBuilder {
    let tools = specs().into_iter().map(|spec| {
        dynamic_tool(spec, async |call| {
            let args = call.args().value();
            let said: String = args["says"]
                .as_str()
                .unwrap_or_default()
                .chars()
                .rev()
                .collect();
            if args["fails"] == true {
                Err(ToolError::failed(said))
            } else {
                Ok(Output::text(said))
            }
        })
    });
    Gate::builder(store.clone())
        .tools(tools)
        .policy(policy(text))
}

/// A call whose result is `text`. It is passed backwards, so that the arguments do not hold it.
pub(crate) fn says(tool: &str, text: &str) -> Decision {
    Decision::call(tool, json!({"says": String::from_iter(text.chars().rev())}))
}

pub(crate) struct Script(pub(crate) Vec<Decision>);

#[async_trait]
impl Agent for Script {
    async fn decide(&self, input: &AgentInput<'_>) -> Result<Decision, AgentError> {
        Ok(self
            .0
            .get(input.step())
            .cloned()
            .unwrap_or_else(|| Decision::complete("done")))
    }
}

pub(crate) async fn play(
    text: &str,
    run: impl Into<NewRun>,
    script: impl Into<Vec<Decision>>,
) -> Run {
    Driver::new(gate(text).await, Script(script.into()))
        .start(run.into())
        .await
        .unwrap()
}

/// The verdict on a run's last call.
pub(crate) fn verdict(run: &Run) -> journal::CallJudged {
    let call = run.calls().last().unwrap();
    call.verdict()
        .unwrap_or_else(|| panic!("{:?}", call.reason()))
        .clone()
}

/// What a [`denying`] policy made of its condition: its value, or why it failed.
pub(crate) fn truth(run: &Run) -> Result<bool, String> {
    let verdict = verdict(run);
    if verdict.policy_failed {
        Err(verdict.reason.unwrap())
    } else {
        Ok(verdict.outcome == Outcome::Deny)
    }
}

pub(crate) async fn holds(condition: &str, args: Value) -> Result<bool, String> {
    truth(&play(&denying(condition), "Work", [Decision::call("look", args)]).await)
}
