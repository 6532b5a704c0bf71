//! Writes each target's first inputs into `corpus/`. The journals come from a real gate.

use std::fs;
use std::path::Path;
use std::time::Duration;

use serde_json::json;
use stepgate_agent::{ModelAgent, OnText, ScriptedModel};
use stepgate_core::model::ModelReply;
use stepgate_core::store::Page;
use stepgate_core::*;
use stepgate_testkit::VirtualClock;

const JSON: [&str; 5] = [
    r#"{"amount": 10.0, "b": [true, null, {"": -0.0}], "a": "\u00e9\ud83d\udcb8\n"}"#,
    "[1e20, 1E-7, 18446744073709551615, -9223372036854775808, 9007199254740993, 4.50]",
    r#"{"€": 1, "\u20ac": 2, "$serde_json::private::Number": "1"}"#,
    "[[[[[[[[{\"a\":[]}]]]]]]]]",
    " 3.10\n",
];

/// The tools that each run asks for, step by step. A step with none is a question to the user.
const RUNS: [&[&[&str]]; 5] = [
    &[&["read", "fail"], &["pay"], &["finish"]],
    &[&[], &["wipe", "nonesuch", "lose"], &["finish"]],
    &[&["pay", "pay"], &["delegate"], &["finish"]],
    &[&["lose"], &[]],
    &[&["pay"], &["fail"], &["fail"], &["fail"]],
];

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), BoxError> {
    for (number, text) in JSON.iter().enumerate() {
        write("json", number, text.as_bytes())?;
    }
    for number in 0..RUNS.len() * 6 {
        write(
            "journal",
            number,
            &journal(RUNS[number % RUNS.len()], number / RUNS.len()).await?,
        )?;
    }
    Ok(())
}

fn write(target: &str, number: usize, input: &[u8]) -> std::io::Result<()> {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR"))
        .join("corpus")
        .join(target);
    fs::create_dir_all(&folder)?;
    fs::write(folder.join(format!("seed-{number}")), input)
}

fn tools() -> [FnTool; 7] {
    let tool = |name, effect, answer: Result<Reply, ToolError>| {
        dynamic_tool(ToolSpec::new(name, "", effect, json!({})), move |_| {
            std::future::ready(answer.clone())
        })
    };
    let parts = [
        Part::Json(json!({"id": "A17", "to": null}).into()),
        Part::Text("{\"n\":\"1,200\"}".into()),
        Part::Cut(9),
    ];
    let found = Reply::from(Output::new(parts)).with_note(Note::new("app", "seen", json!(1)));
    [
        tool("read", Effect::ReadOnly, Ok(found.clone())),
        tool("pay", Effect::RemoteMutation, Ok(found.clone())),
        tool("wipe", Effect::Destructive, Ok(found.clone())),
        tool("finish", Effect::LocalMutation, Ok(found)).terminal(),
        tool("fail", Effect::ReadOnly, Err(ToolError::failed("down"))),
        tool(
            "lose",
            Effect::LocalMutation,
            Err(ToolError::unknown("timed out")),
        ),
        tool(
            "delegate",
            Effect::LocalMutation,
            Ok(Reply::child(ChildRun::new("Help"))),
        ),
    ]
}

/// A run of `steps`, under an operator whose ways `habit` picks.
async fn journal(steps: &[&[&str]], habit: usize) -> Result<Vec<u8>, BoxError> {
    let call = |tool: &&str| ProposedCall::new(*tool, json!({"id": "A17", "n": 1200, "to": null}));
    let replies = steps
        .iter()
        .map(|tools| ModelReply::new("Well?", tools.iter().map(call)));
    let cut_off = (habit == 0).then(|| ModelReply::new("We", []).with_truncated(true));
    let agent = ModelAgent::new(ScriptedModel::new(cut_off.into_iter().chain(replies)))
        .with_on_text(OnText::Ask);
    let (clock, hour) = (VirtualClock::new(), Duration::from_secs(3600));
    let limits = Limits::default()
        .with_approval_ttl(hour)
        .with_max_tokens(1_000_000);
    let gate = Gate::builder(SqliteStore::in_memory().await?)
        .tools(tools())
        .limits(limits.clone());
    let driver = Driver::new(gate.clock(clock.clone()).build()?, agent);
    let (operator, id) = (driver.gate().operator(), RunId::new("r1")?);
    let mut run = driver
        .start(NewRun::new("Refund A17").id(id.clone()).label("k", "v"))
        .await?;
    for _ in 0..4 {
        if let Some(asked) = run.pending_approvals().next() {
            let answer = Answer::new("ana", asked.hash());
            match (habit, asked.terms().is_interruption()) {
                (1, false) => drop(operator.edit(&id, &answer, r#"{"n": 5}"#).await?),
                (1, true) => drop(operator.resolve(&id, &answer, Resolution::Happened).await?),
                (2, false) => drop(
                    operator
                        .reject(&id, &answer, AfterRejection::Continue)
                        .await?,
                ),
                (2, true) => drop(
                    operator
                        .resolve(&id, &answer, Resolution::NotHappened)
                        .await?,
                ),
                (3, _) => clock.advance(hour * 2),
                (4, _) => drop(operator.cancel(&id, "ana").await?),
                _ => drop(operator.approve(&id, &answer).await?),
            }
        } else if let Some(child) = run.calls().next_back().and_then(Call::child) {
            operator.cancel(child, "ana").await?;
        } else if run.waiting_for() == Some(WaitingFor::Reply) {
            operator.reply(&id, "It is A17.", "mia").await?;
        }
        if habit == 5 {
            operator.pause(&id, "ana").await?;
            operator.steer(&id, "Hurry", "ana").await?;
            operator
                .set_limits(&id, &limits.clone().with_max_steps(9), "ana")
                .await?;
        }
        run = driver.resume(&id).await?;
        if run.status().is_final() {
            break;
        }
    }
    let records = operator.reader().events(&id, Page::default()).await?;
    let lines = records.iter().map(|record| {
        [
            format!("{} {} ", record.kind, record.at.micros()).as_bytes(),
            &record.payload,
        ]
        .concat()
    });
    Ok(lines.collect::<Vec<_>>().join(&b'\n'))
}
