//! Sub-agents, as child runs.

use std::collections::HashMap;
use std::sync::Arc;

use stepgate_core::store::{Page, RunQuery};

use crate::support::*;

fn spawn(agent: &str) -> ProposedCall {
    ProposedCall::new("spawn_agent", json!({"agent": agent, "task": "Help."}))
}

fn spawning<const N: usize>(agents: [&str; N]) -> Vec<ModelReply> {
    vec![ModelReply::new("", agents.map(spawn)), text("Done.")]
}

/// Each member is its name, the rest of its front matter, and its model.
async fn team(lead: Vec<ModelReply>, members: Vec<(&str, &str, Arc<dyn Model>)>) -> Driver {
    let store = store().await;
    let tools = gate(&store).build().unwrap().tools().to_vec();
    let profile = |(name, keys, _): &(_, _, _)| {
        Profile::parse(&format!("---\nname: {name}\n{keys}\n---\nYou are {name}."))
    };
    let roster = Roster::new(members.iter().map(|it| profile(it).unwrap()), &tools).unwrap();
    let models: HashMap<_, _> = members
        .into_iter()
        .map(|(name, _, model)| (name, model))
        .collect();
    let agent_for = |it: &Profile| Ok::<_, ()>(ModelAgent::new(models[it.name()].clone()));
    let team = Team::new(ModelAgent::new(ScriptedModel::new(lead)), roster, agent_for).unwrap();
    let limits = Limits::default().with_max_model_calls(20);
    Driver::new(
        team.install(gate(&store)).limits(limits).build().unwrap(),
        team,
    )
}

/// The lead's run, and then its descendants.
async fn work(driver: &Driver) -> Vec<Run> {
    let reader = driver.gate().reader();
    if reader.runs(&RunQuery::default()).await.unwrap().is_empty() {
        driver
            .enqueue(NewRun::new("Lead").id(lead_id()))
            .await
            .unwrap();
    }
    Worker::builder(driver.clone())
        .build()
        .unwrap()
        .run_until_idle()
        .await
        .unwrap();
    let mut runs = vec![reader.run(&lead_id()).await.unwrap()];
    let mut next = 0;
    while let Some(parent) = runs.get(next).cloned() {
        for child in parent.calls().filter_map(Call::child) {
            runs.push(reader.run(child).await.unwrap());
        }
        next += 1;
    }
    runs
}

fn lead_id() -> RunId {
    RunId::new("lead").unwrap()
}

fn statuses(run: &Run) -> String {
    Vec::from_iter(run.calls().map(|call| call.status().as_str())).join(" ")
}

#[tokio::test]
async fn a_sub_agent_has_its_own_instructions_and_only_tools_that_its_parent_has_too() {
    let tries = calls([("look", "{}"), ("write", "{}"), ("pay", "{}")]);
    let scout = Spy::new([tries, text("Seen.")]);
    let boss = Spy::new(spawning(["scout", "boss"]));
    let members: Vec<(_, _, Arc<dyn Model>)> = vec![
        ("boss", "tools: [look, pay]\nspawns: [scout]", boss),
        ("scout", "tools: [look, write]", scout.clone()),
    ];
    let runs = work(&team(spawning(["boss"]), members).await).await;

    let seen = Vec::from_iter(runs.iter().map(statuses));
    assert_eq!(
        seen,
        ["succeeded", "succeeded failed", "succeeded invalid invalid"]
    );
    assert_eq!(
        runs[1].last_error(),
        Some("boss may not spawn boss, only: scout")
    );
    let asked = &scout.requests()[0];
    assert_eq!(
        (&*asked.instructions, asked.tools.len()),
        ("You are scout.", 1)
    );
    assert_eq!(transcript(&asked.messages), ["user: Help."]);
}

/// Answers only once three requests are in flight.
struct Together(ScriptedModel, tokio::sync::Barrier);

#[async_trait]
impl Model for Together {
    fn info(&self) -> &ModelInfo {
        self.0.info()
    }

    async fn send(&self, attempt: Attempt<'_>) -> Result<ModelReply, ModelError> {
        self.1.wait().await;
        self.0.send(attempt).await
    }
}

#[tokio::test]
async fn several_run_at_once_each_on_its_share_which_the_parent_is_charged_for() {
    let model = Together(
        ScriptedModel::new([text("Seen.")]),
        tokio::sync::Barrier::new(3),
    );
    let members: Vec<(_, _, Arc<dyn Model>)> =
        vec![("scout", "share: 25%\nmax_steps: 7", Arc::new(model))];
    let runs = work(&team(spawning(["scout"; 3]), members).await).await;

    let limits = runs[1..]
        .iter()
        .map(|run| (run.limits().max_model_calls(), run.limits().max_steps()));
    assert_eq!(Vec::from_iter(limits), [(Some(5), 7); 3]);
    assert_eq!(
        (runs[0].status(), runs[0].children_usage().model_calls),
        (RunStatus::Completed, 3)
    );
}

#[tokio::test]
async fn an_answer_that_misses_the_schema_goes_back_and_one_that_fits_is_data() {
    let answers = [
        "Seven.",
        r#"{"count": "7"}"#,
        "```json\n{\"count\": 7}\n```",
    ]
    .map(text);
    let schema = "output_schema: {type: object, properties: {count: {type: integer}}}";
    let members: Vec<(_, _, Arc<dyn Model>)> = vec![("counter", schema, Spy::new(answers))];
    let runs = work(&team(spawning(["counter"]), members).await).await;

    let told = Vec::from_iter(runs[1].steps().filter_map(Step::feedback));
    assert!(told.len() == 2 && told[1].contains("at /count"), "{told:?}");
    let result = runs[0].calls().next().unwrap().output();
    assert_eq!(result, Some(&Output::json(json!({"count": 7}))));
}

#[tokio::test]
async fn an_answer_that_looks_like_a_call_is_data_if_the_schema_asks_for_that() {
    let plan = json!({"name": "pay", "arguments": {}});
    let schema = "output_schema: {type: object, required: [name, arguments]}";
    let planner = Spy::new([text(&plan.to_string())]);
    let runs = work(&team(spawning(["planner"]), vec![("planner", schema, planner)]).await).await;

    let result = runs[0].calls().next().unwrap().output();
    assert_eq!(result, Some(&Output::json(plan)));
}

#[tokio::test]
async fn its_approvals_are_in_the_one_queue_and_a_cancel_reaches_it() {
    let payer = Spy::new([calls([("pay", "{}")]), text("Paid.")]);
    let driver = team(spawning(["payer"; 2]), vec![("payer", "", payer)]).await;
    let (runs, operator) = (work(&driver).await, driver.gate().operator());
    let queue = operator
        .reader()
        .approvals(None, Page::default())
        .await
        .unwrap();
    let first = queue
        .iter()
        .find(|asked| asked.run == *runs[1].id())
        .unwrap();
    assert_eq!(queue.len(), 2);

    operator
        .approve(&first.run, &Answer::new("finance", first.hash))
        .await
        .unwrap();
    work(&driver).await;
    operator.cancel(&lead_id(), "lead").await.unwrap();
    let ends = Vec::from_iter(work(&driver).await.iter().map(|run| run.status().as_str()));
    assert_eq!(ends, ["cancelled", "completed", "cancelled"]);
}

#[tokio::test]
async fn a_users_tool_with_the_name_of_a_built_in_one_is_not_handed_to_every_child() {
    let spec = ToolSpec::new("context_read", "", Effect::ReadOnly, json!({}));
    let own = dynamic_tool(spec.clone(), async |_| Ok("all of it"));
    let profile = Profile::parse("---\nname: a\ntools: []\n---\nHelp.").unwrap();
    let agent = |replies| ModelAgent::new(ScriptedModel::new(replies));
    let roster = Roster::new([profile], &[spec]).unwrap();
    let team = Team::new(agent(spawning(["a"])), roster, |_| {
        Ok::<_, ()>(agent(vec![text("Done.")]))
    })
    .unwrap();
    let gate = team.install(Gate::builder(store().await).tool(own));
    let runs = work(&Driver::new(gate.build().unwrap(), team)).await;
    assert_eq!(runs[1].tools(), []);
}
