//! `hook claude`, `codex` and `gemini`: one event in, one answer out.
//!
//! A host runs the call unless it is told not to, and also if its hook is late, crashes or prints anything
//! else. So every way out of here before a call is a denial.

use std::io::{self, Read, Write};
use std::panic::AssertUnwindSafe;
use std::sync::OnceLock;
use std::time::{Duration, Instant};
use std::{process, thread};

use futures_util::FutureExt;
use stepgate_calls::News;
use stepgate_config::TrustedConfigs;
use stepgate_hook::{Event, Hook, Host, Reply, Session};

use super::entries::shortest_timeout;
use crate::context::Context;
use crate::exit::{Exit, Failure, Result};
use crate::notify::{Announcer, Notifier};

const MAX_INPUT_MIB: u64 = 64;
/// How long the hook may take beyond its wait for a person.
const SLACK: Duration = Duration::from_secs(60);
/// How long a notification may hold up the answer.
const NOTIFYING: Duration = Duration::from_secs(2);

pub(super) async fn run(host: Host, context: &Context) -> Result<Exit> {
    let started = Instant::now();
    // With no event to answer, exit code 2 is what every host takes for a refusal.
    let event = read_event(host).map_err(|why| {
        Failure::usage(format!(
            "Stepgate cannot read this event, so nothing may run: {why}"
        ))
    })?;
    if !event.matters() {
        return Ok(Exit::Done);
    }
    let reply = whatever_happens(
        event.is_before_a_call(),
        answer(host, &event, context, started),
    )
    .await;
    end(host, &reply)
}

fn read_event(host: Host) -> Result<Event, stepgate_core::BoxError> {
    let mut input = Vec::new();
    if io::stdin()
        .take((MAX_INPUT_MIB << 20) + 1)
        .read_to_end(&mut input)? as u64
        > MAX_INPUT_MIB << 20
    {
        return Err(format!("it is larger than {MAX_INPUT_MIB} MiB").into());
    }
    host.read(&input)
}

async fn whatever_happens(
    is_before_a_call: bool,
    work: impl Future<Output = Result<Reply>>,
) -> Reply {
    match AssertUnwindSafe(work).catch_unwind().await {
        Ok(Ok(reply)) => reply,
        Ok(Err(failure)) => failed(is_before_a_call, &failure.to_string()),
        Err(_) => failed(is_before_a_call, "Stepgate had an internal error"),
    }
}

/// To refuse a stop for a fault that the agent cannot mend would keep it going for ever.
fn failed(is_before_a_call: bool, why: &str) -> Reply {
    if is_before_a_call {
        Reply::Deny(format!(
            "UNAVAILABLE: Stepgate could not check this call, so it has not run. Do not try another way, and tell the user this: {why}"
        ))
    } else {
        Reply::Tell(format!(
            "Stepgate could not check or record the agent's work: {why}"
        ))
    }
}

async fn answer(host: Host, event: &Event, context: &Context, started: Instant) -> Result<Reply> {
    let variables = super::variables();
    // The session's own folders are not known until it is open, and that too may hang.
    let limit = shortest_timeout(host, event.folder(), &variables);
    let margin = (limit / 10).clamp(Duration::from_millis(300), Duration::from_secs(10));
    if event.is_before_a_call() {
        deny_at(host, started + limit.saturating_sub(margin));
    }

    let session = Session::open(&super::sessions_folder()?, event, &variables)?;
    let setup = super::setup(context, session.start(), session.project())?;
    let mut settings = setup.settings()?;
    settings.hold = settings
        .hold
        .min(limit.saturating_sub(2 * margin + started.elapsed()));
    settings
        .guarded
        .extend(TrustedConfigs::places(session.start(), session.project()));
    settings
        .guarded
        .extend([super::state_folder()?, std::env::current_exe()?]);
    if event.is_before_a_call() && settings.hold + SLACK < limit {
        deny_at(host, started + settings.hold + SLACK);
    }

    let (announcer, telling) = Announcer::start(Notifier::of_hook(setup.config())?);
    let listener = announcer.clone();
    let setup = setup.on_news(move |news| {
        if let News::Waiting(asked) = news {
            listener.notify(asked);
        }
    });
    let hook = Hook {
        event,
        settings: &settings,
        setup: &setup,
        variables: &variables,
    };
    let reply = hook.answer(session).await;
    announcer.close();
    let _ = tokio::time::timeout(NOTIFYING, telling).await;
    reply.map_err(|error| Failure::error(stepgate_text::describe(&*error)))
}

/// It has a thread of its own, because the work may be stuck in a call that blocks.
fn deny_at(host: Host, deadline: Instant) {
    thread::spawn(move || {
        thread::sleep(deadline.saturating_duration_since(Instant::now()));
        end(host, &failed(true, "it ran out of time"))
    });
}

/// Only the first answer is given. The process ends without waiting for a store that may be stuck.
fn end(host: Host, reply: &Reply) -> ! {
    static CODE: OnceLock<i32> = OnceLock::new();
    let write = || {
        let mut stdout = io::stdout();
        let written = stdout.write_all(host.write(reply).as_bytes());
        written
            .and(stdout.flush())
            .map_or(Exit::Usage, |()| Exit::Done) as i32
    };
    process::exit(*CODE.get_or_init(write))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn a_panic_denies_a_call_and_is_only_reported_after_one() {
        let panicking = async || panic!("a fault");
        let before = whatever_happens(true, panicking()).await;
        assert!(matches!(before, Reply::Deny(why) if why.contains("an internal error")));
        assert!(matches!(
            whatever_happens(false, panicking()).await,
            Reply::Tell(_)
        ));
    }
}
