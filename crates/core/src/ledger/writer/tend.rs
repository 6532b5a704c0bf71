//! What runs beside a session: writing what no barrier has, and watching for other writers.

use std::sync::atomic::Ordering;
use std::time::Duration;

use super::Writer;

impl Writer {
    /// Never returns. It writes changes that no barrier has picked up within about a
    /// millisecond, and while all is quiet looks for an operator's command.
    pub(crate) async fn tend(&self) {
        const LINGER: Duration = Duration::from_millis(1);
        const FIRST_LOOK: Duration = Duration::from_millis(25);
        const LAST_LOOK: Duration = Duration::from_millis(400);
        let mut quiet = FIRST_LOOK;
        // Errors are left for the session, which meets them at its next barrier.
        loop {
            let oldest = self.unwritten.load(Ordering::Relaxed);
            if oldest != 0 {
                tokio::time::sleep(LINGER).await;
                if self.unwritten.load(Ordering::Relaxed) == oldest {
                    self.unwritten.store(0, Ordering::Relaxed);
                    let _ = self.sync().await;
                }
            } else if tokio::time::timeout(quiet, self.staged.notified())
                .await
                .is_ok()
            {
                quiet = FIRST_LOOK;
            } else {
                let _ = self.refresh().await;
                quiet = (quiet * 2).min(LAST_LOOK);
            }
        }
    }

    pub(super) fn mark_unwritten(&self) {
        if self.unwritten.load(Ordering::Relaxed) == 0 {
            let stretch = self.stretches.fetch_add(1, Ordering::Relaxed) + 1;
            self.unwritten.store(stretch, Ordering::Relaxed);
            self.staged.notify_one();
        }
    }
}
