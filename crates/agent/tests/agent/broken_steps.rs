//! A step of three calls that breaks at each of them, in each way.

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::Notify;

use crate::support::*;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Break {
    Cancel,
    Deny,
    Expire,
    TimeOut,
    Crash,
}

/// Returns the run as the break left it, and the requests of the run taken as far as it can go.
async fn broken_at(index: usize, how: Break) -> (Run, Vec<ModelRequest>) {
    let mut step = calls([("write", "{}"); 3]);
    step.calls[index].tool = match how {
        Break::Deny => "wipe",
        Break::Expire => "pay",
        Break::Cancel | Break::TimeOut | Break::Crash => "hang",
    }
    .into();
    let model = Spy::new([step, text("Done.")]);

    let (clock, entered) = (Arc::new(Hours::default()), Arc::new(Notify::new()));
    let timeout = if how == Break::TimeOut {
        Duration::from_millis(1)
    } else {
        HOUR
    };
    let spec = ToolSpec::new("hang", "", Effect::LocalMutation, json!({})).with_timeout(timeout);
    let in_tool = entered.clone();
    let hang = dynamic_tool(spec, move |call| {
        in_tool.notify_one();
        async move {
            call.stop_requested().await;
            Err::<(), _>(ToolError::unknown("stopped halfway"))
        }
    });
    let store = store().await.with_lease_clock(clock.clone());
    let gate = gate(&store)
        .tool(hang)
        .clock(clock.clone())
        .limits(Limits::default().with_approval_ttl(HOUR));
    let driver = Driver::new(gate.build().unwrap(), ModelAgent::new(model.clone()));
    let operator = driver.gate().operator();
    let id = RunId::new("r1").unwrap();

    let mut start = Box::pin(driver.start(NewRun::new("Go").id(id.clone())));
    match how {
        Break::Crash => tokio::select! {
            _ = &mut start => panic!("the tool answered"),
            () = entered.notified() => {}
        },
        Break::Cancel => {
            let cancel = async {
                entered.notified().await;
                operator.cancel(&id, "lead").await.unwrap();
            };
            tokio::join!(&mut start, cancel).0.unwrap();
        }
        _ => drop((&mut start).await.unwrap()),
    }
    drop(start);
    assert_acceptable(&operator.reader().run(&id).await.unwrap());

    clock.advance();
    let broken = driver.resume(&id).await.unwrap();
    for unknown in broken.pending_approvals() {
        let answer = Answer::new("lead", unknown.hash());
        operator
            .resolve(&id, &answer, Resolution::Happened)
            .await
            .unwrap();
    }
    assert_acceptable(&driver.resume(&id).await.unwrap());
    (broken, model.requests())
}

#[tokio::test]
async fn each_call_still_has_one_result_and_an_unknown_outcome_is_never_told_as_a_failure() {
    for (how, status, goes_on) in [
        (Break::Cancel, CallStatus::Unknown, false),
        (Break::Deny, CallStatus::Denied, true),
        (Break::Expire, CallStatus::Skipped, false),
        (Break::TimeOut, CallStatus::Unknown, true),
        (Break::Crash, CallStatus::Unknown, true),
    ] {
        for index in 0..3 {
            let (broken, requests) = broken_at(index, how).await;

            assert_eq!(
                broken.calls().nth(index).unwrap().status(),
                status,
                "{how:?} at {index}"
            );
            assert_acceptable(&broken);
            assert_eq!(
                requests.len(),
                1 + usize::from(goes_on),
                "{how:?} at {index}"
            );
            if let Some(next) = requests.get(1) {
                let errors = next.messages[2..].iter().map(|message| match message {
                    Message::Result(result) => result.is_error,
                    other => panic!("{other:?} stands between a call and its result"),
                });
                assert!(errors.eq((0..3).map(|n| n == index && how == Break::Deny)));
            }
        }
    }
}
