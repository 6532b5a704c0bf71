//! Telling a session to stop what it has in flight.

use tokio::sync::watch;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
enum Urgency {
    #[default]
    None,
    Yield,
    Abandon,
}

/// Only ever rises.
#[derive(Clone, Debug, Default)]
pub(crate) struct Signal(watch::Sender<Urgency>);

impl Signal {
    pub(crate) fn is_raised(&self) -> bool {
        *self.0.borrow() > Urgency::None
    }

    /// Resolves when work that is safe to drop should be dropped.
    pub(crate) async fn yielding(&self) {
        self.reaches(Urgency::Yield).await;
    }

    /// Resolves when even a mutation should be dropped.
    pub(crate) async fn abandoning(&self) {
        self.reaches(Urgency::Abandon).await;
    }

    /// Awaits `work`, unless the signal is raised first.
    pub(crate) async fn unless_raised<T>(&self, work: impl Future<Output = T>) -> Option<T> {
        tokio::select! {
            biased;
            done = work => Some(done),
            () = self.yielding() => None,
        }
    }

    pub(crate) fn interrupt(&self) -> Interrupt {
        Interrupt(self.clone())
    }

    async fn reaches(&self, urgency: Urgency) {
        // The channel cannot close, since `self` is a sender.
        let _ = self.0.subscribe().wait_for(|now| *now >= urgency).await;
    }
}

/// Asks a session in this process to let go of its run, which stays resumable.
#[derive(Clone, Debug)]
pub struct Interrupt(Signal);

impl Interrupt {
    /// Starts nothing more, drops model requests and reads, and waits for a mutation in flight.
    pub fn stop(&self) {
        self.raise(Urgency::Yield);
    }

    /// As [`stop`](Self::stop), but drops a mutation too, whose outcome is then unknown.
    pub fn abandon(&self) {
        self.raise(Urgency::Abandon);
    }

    fn raise(&self, urgency: Urgency) {
        let Signal(sender) = &self.0;
        sender.send_modify(|now| *now = urgency.max(*now));
    }
}
