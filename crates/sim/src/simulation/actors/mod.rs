//! The programs that simulated processes run.

mod caller;
mod executor;
mod gate;
mod operator;
mod server;

use stepgate_core::Error;
use tokio::task::JoinSet;

use super::Promise;
use super::process::Process;

pub(super) use caller::call;
pub(super) use executor::execute;
pub(super) use operator::operate;
pub(super) use server::serve;

/// Collects the tasks that have ended. A task that panicked breaks a promise.
fn report_panics(process: &Process, tasks: &mut JoinSet<()>) {
    while let Some(ended) = tasks.try_join_next() {
        if let Err(panic) = ended {
            process.world.ledger().violate(Promise::Finishes, panic);
        }
    }
}

/// Returns the value of a success. An error breaks a promise, unless an injected fault or a race
/// with another process can explain it.
fn check_outcome<T>(process: &Process, outcome: Result<T, Error>) -> Option<T> {
    let error = match outcome {
        Ok(value) => return Some(value),
        Err(error) => error,
    };
    let mut ledger = process.world.ledger();
    let name = match &error {
        Error::Held { .. } => "error: held",
        Error::LeaseLost(_) => "error: lease lost",
        Error::AlreadyExists(_) => "error: already exists",
        Error::Refused(_) => "error: refused",
        Error::Store(stepgate_core::store::StoreError::Failed(_)) => "error: store",
        Error::Damaged(_) => {
            ledger.violate(Promise::Recorded, &error);
            return None;
        }
        _ => {
            ledger.violate(Promise::Finishes, &error);
            return None;
        }
    };
    ledger.count(name);
    ledger.tell(|| format!("{} {name}", process.id));
    None
}
