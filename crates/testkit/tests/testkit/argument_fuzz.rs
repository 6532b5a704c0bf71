//! Fuzzing a tool's arguments.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;
use stepgate_core::*;
use stepgate_testkit::{ArgumentFuzz, CheckError};

#[derive(Deserialize, JsonSchema)]
struct Split {
    cents: u32,
    people: u8,
    note: Option<String>,
}

fn split(handler: fn(Split) -> Result<String, ToolError>) -> ArgumentFuzz {
    ArgumentFuzz::new(tool("split", "", Effect::Destructive, move |args| {
        std::future::ready(handler(args))
    }))
}

#[tokio::test]
async fn a_sound_tool_gets_every_valid_call_and_no_near_miss() {
    let sound = tool_with_invocation(
        "split",
        "",
        Effect::Destructive,
        async |args: Split, call| {
            call.state::<Arc<AtomicUsize>>()
                .unwrap()
                .fetch_add(1, Ordering::Relaxed);
            let share = args.cents.checked_div(args.people.into());
            Ok((share.ok_or(ToolError::failed("nobody"))?, args.note))
        },
    );
    let reached = Arc::new(AtomicUsize::new(0));
    let report = ArgumentFuzz::new(sound)
        .state(reached.clone())
        .cases(50)
        .assert()
        .await;

    assert!(report.succeeded > 0 && report.failed > 0, "{report:?}");
    assert_eq!(
        (reached.load(Ordering::Relaxed), report.near_misses),
        (50, 50)
    );
}

#[tokio::test]
async fn a_panic_is_reported_with_the_seed_and_arguments_that_give_it_again() {
    let fuzz = || split(|args| Ok((args.cents / u32::from(args.people)).to_string())).seed(9);
    let error = fuzz().run().await.unwrap_err();

    assert!(matches!(&error, CheckError::Arguments { args, .. } if args.value()["people"] == 0));
    let text = error.to_string();
    assert!(
        text.starts_with("tool `split` panicked: attempt to divide by zero (seed 9)\n"),
        "{text}"
    );
    assert_eq!(fuzz().run().await.unwrap_err().to_string(), text);
}

#[derive(Deserialize, JsonSchema)]
struct Ping {
    #[schemars(with = "String", extend("examples" = ["192.0.2.1"]))]
    address: std::net::Ipv4Addr,
}

fn ping() -> ArgumentFuzz {
    ArgumentFuzz::new(tool("ping", "", Effect::ReadOnly, async |args: Ping| {
        Ok(args.address)
    }))
}

#[tokio::test]
#[should_panic(expected = "tool `ping` refuses what the schema admits")]
async fn a_schema_that_admits_what_the_type_refuses_is_caught() {
    ping().assert().await;
}

#[tokio::test]
async fn refusals_can_be_allowed_as_long_as_something_gets_through() {
    let report = ping().allow_refusals().cases(50).assert().await;
    assert!(report.refused > 0 && report.succeeded > 0, "{report:?}");

    let all_refused = ping()
        .against(json!({"const": {"address": "?"}}))
        .allow_refusals()
        .cases(3);
    assert!(matches!(
        all_refused.run().await,
        Err(CheckError::NothingChecked(_))
    ));
}

#[tokio::test]
async fn a_near_miss_that_reaches_the_tool_is_caught() {
    let people = json!({"type": "integer", "minimum": 1, "maximum": 255});
    let contract = json!({"type": "object", "required": ["cents", "people"],
        "additionalProperties": false, "properties": {"cents": {"const": 5}, "people": people}});
    let error = split(|_| Ok(String::new()))
        .against(contract)
        .run()
        .await
        .unwrap_err();
    assert!(
        error
            .to_string()
            .starts_with("tool `split` was reached although "),
        "{error}"
    );
}
