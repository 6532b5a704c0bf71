//! Driving the children that a run waits for, side by side.

use std::collections::HashSet;

use stepgate_core::{Attach, Error, Reason, RunHandle, RunId, RunStatus, RunSummary};
use tokio::time::Instant;

use super::Drive;
use crate::context::POLL;

const AT_ONCE: usize = 16;

impl Drive<'_> {
    /// Returns once none of `root`'s descendants can go on. One that another process holds is waited
    /// for.
    pub(super) async fn drive_children(&mut self, root: &RunId) -> Result<(), Error> {
        let mut handles = Vec::new();
        let mut outcome = self.tend(root, &mut handles).await;
        // Returning at an error would cut short the others' mutations in flight.
        handles.iter().for_each(|handle| handle.interrupt().stop());
        while !handles.is_empty() {
            if let Some(handle) = self.watch_any(root, &mut handles, None).await {
                outcome = outcome.and(handle.wait().await.map(drop));
            }
        }
        outcome
    }

    async fn tend(&mut self, root: &RunId, handles: &mut Vec<RunHandle>) -> Result<(), Error> {
        let reader = self.driver.gate().reader();
        let mut seen = HashSet::new();
        while !self.is_stopping {
            let mut can_go_on = !handles.is_empty();
            for child in reader.open_descendants(root).await? {
                let is_new = seen.insert(child.id.clone());
                let in_hand = handles.iter().any(|handle| *handle.id() == child.id);
                let Some(attach) = self.attachment(&child, is_new).filter(|_| !in_hand) else {
                    continue;
                };
                can_go_on = true;
                if handles.len() < AT_ONCE {
                    match self.driver.spawn_attach(attach).await {
                        Ok(handle) => handles.push(handle),
                        Err(Error::Held { .. }) => {}
                        Err(error) => return Err(error),
                    }
                }
            }
            if !can_go_on {
                break;
            }
            if let Some(handle) = self
                .watch_any(root, handles, Some(Instant::now() + POLL))
                .await
            {
                match handle.wait().await {
                    Ok(_) | Err(Error::LeaseLost(_)) => {}
                    Err(error) => return Err(error),
                }
            }
        }
        Ok(())
    }

    /// A child that an earlier command left in an outage is tried once more, as its parent would be.
    fn attachment(&self, child: &RunSummary, is_new: bool) -> Option<Attach> {
        let attach = Attach::to(&child.id);
        let is_overdue = child
            .deadline
            .is_some_and(|deadline| deadline <= self.began);
        match (child.status, child.reason) {
            (RunStatus::Queued | RunStatus::Running, _) => Some(attach),
            (RunStatus::Waiting, _) if is_new && is_overdue => Some(attach),
            (RunStatus::Paused, Some(Reason::ModelUnavailable))
                if child.updated_at < self.began =>
            {
                is_new.then(|| attach.unpause())
            }
            _ => None,
        }
    }
}
