//! A caller's own loop: a sound one passes, and each kind of broken one is named.

use std::time::Duration;

use stepgate_core::{Next, Note, RunId, Session, async_trait};

use super::*;

#[derive(Clone, Copy, PartialEq)]
enum Flaw {
    None,
    CountsInMemory,
    BeginsAgain,
    ReturnsEarly,
    Panics,
    Hangs,
    Scribbles,
}

struct OwnLoop {
    gate: Gate,
    flaw: Flaw,
    steps: usize,
    has_started: bool,
}

#[async_trait]
impl App for OwnLoop {
    fn gate(&self) -> &Gate {
        &self.gate
    }

    async fn drive(&mut self, mut session: Session) -> Result<(), BoxError> {
        while let Next::Turn(turn) = session.step().await? {
            let step = match self.flaw {
                Flaw::CountsInMemory => self.steps,
                _ => turn.input().await?.step(),
            };
            self.steps += 1;
            let decision = if step == 0 {
                pay()
            } else {
                Decision::complete("Done.")
            };
            turn.propose(decision).await?.execute().await?;
        }
        Ok(())
    }

    async fn start(&mut self, run: stepgate_core::NewRun) -> Result<(), BoxError> {
        self.has_started = true;
        self.drive(self.gate.begin(run).await?).await
    }

    async fn resume(&mut self, run: &RunId) -> Result<(), BoxError> {
        match if self.has_started {
            Flaw::None
        } else {
            self.flaw
        } {
            Flaw::BeginsAgain => self.drive(self.gate.begin("Pay").await?).await,
            Flaw::ReturnsEarly => Ok(()),
            Flaw::Panics => panic!("no state for {run}"),
            Flaw::Hangs => {
                // The harness's patience then runs out at once.
                tokio::time::pause();
                std::future::pending().await
            }
            Flaw::Scribbles => {
                let session = self.gate.attach(run).await?;
                loop {
                    session.note(Note::new("loop", "busy", json!(true))).await?;
                }
            }
            _ => self.drive(self.gate.attach(run).await?).await,
        }
    }
}

fn own_loop(flaw: Flaw) -> Harness {
    let boot = move |gate| {
        Ok(OwnLoop {
            gate: shop(gate)?,
            flaw,
            steps: 0,
            has_started: false,
        })
    };
    Harness::new("Pay", boot).mocks(obliging())
}

#[tokio::test]
async fn a_loop_that_reads_its_place_from_the_run_survives_everything() {
    own_loop(Flaw::None)
        .crash_everywhere()
        .await
        .assert_passed();
}

#[tokio::test]
async fn a_loop_that_counts_its_steps_in_memory_is_shown_to_pay_twice() {
    let harness = own_loop(Flaw::CountsInMemory);
    harness
        .run()
        .await
        .assert_completed()
        .assert_call_count("pay", 1);
    let report = harness.crash_everywhere().await;
    let twice = r#"pay {"amount":40} ran twice, and only once with no crash"#;
    assert_problem(
        failure_at(&report, "at wait for approval step 0"),
        ProblemKind::Repeated,
        twice,
    );
    let text = report.to_string();
    assert!(
        text.contains(twice) && text.contains("After the crash \""),
        "{text}"
    );
}

#[tokio::test]
async fn a_loop_that_mishandles_a_stored_run_is_named() {
    let point = "after commit run_started";
    for (flaw, kind, text) in [
        (
            Flaw::BeginsAgain,
            ProblemKind::BrokenLoop,
            "asked to resume run test, the loop began another",
        ),
        (
            Flaw::ReturnsEarly,
            ProblemKind::BrokenLoop,
            "returned while it was still running",
        ),
        (
            Flaw::Panics,
            ProblemKind::BrokenLoop,
            "panicked: no state for test",
        ),
        (
            Flaw::Scribbles,
            ProblemKind::Endless,
            "the loop never finishes",
        ),
    ] {
        assert_problem(
            failure_at(&own_loop(flaw).crash_at(point).await, point),
            kind,
            text,
        );
    }
}

#[tokio::test]
async fn a_loop_that_hangs_is_given_up_on_once() {
    let report = own_loop(Flaw::Hangs)
        .patience(Duration::from_secs(300))
        .crash_everywhere()
        .await;
    assert_problem(
        failure_at(&report, "after commit run_started"),
        ProblemKind::Endless,
        "had not finished after 300s",
    );
    assert_eq!(report.trials(), 2);
    assert!(matches!(
        report.crashes().last().unwrap().survival(),
        Survival::NotTried
    ));
}

/// Drives on a task of its own, which no drop of the app reaches.
struct Spawner(Driver);

#[async_trait]
impl App for Spawner {
    fn gate(&self) -> &Gate {
        self.0.gate()
    }

    async fn drive(&mut self, session: Session) -> Result<(), BoxError> {
        let driver = self.0.clone();
        tokio::spawn(async move { driver.drive(session).await }).await??;
        Ok(())
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn an_app_that_drives_on_another_task_is_crashed_as_well() {
    let harness = Harness::new("Pay", |gate| {
        Ok(Spawner(Driver::new(shop(gate)?, script([pay()]))))
    });
    harness
        .mocks(obliging())
        .crash_everywhere()
        .await
        .assert_passed();
}

#[tokio::test]
async fn a_gate_that_outlives_its_process_can_write_nothing() {
    let (keep, kept) = std::sync::mpsc::channel();
    let harness = Harness::new("Go", move |gate| {
        let gate = shop(gate)?;
        keep.send(gate.clone())?;
        Ok(Driver::new(gate, script([])))
    });
    harness
        .crash_at("after commit run_started")
        .await
        .assert_passed();
    let crashed = kept.try_iter().nth(1).unwrap();
    let refusal = crashed.enqueue("Late").await.unwrap_err();
    assert!(
        refusal
            .to_string()
            .contains("the harness has crashed this process"),
        "{refusal}"
    );
}
