//! `LISTEN` and `NOTIFY`, on a channel with the schema's name.
//!
//! A transaction that notifies holds a server-wide lock until it is synced, which would make all runs
//! wait on each other. So notifications are sent after their commits, unsynced and merged.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Once, mpsc};
use std::time::Duration;

use parking_lot::Mutex;
use sqlx::postgres::{PgListener, PgPoolOptions};
use stepgate_store::{Notifier, Topic, Watch};
use tokio::runtime::Handle;
use tokio::sync::Notify;
use tokio::time::{Instant, sleep, timeout, timeout_at};

use crate::pool::{Pool, Purpose};
use crate::settings::Settings;
use crate::statement::Statement;

const WORK: &str = "work";
const EVENTS: &str = "events";
/// The least time between two notices of events.
const MIN_INTERVAL: Duration = Duration::from_millis(50);
/// How long a store that is dropped waits for its last notices to leave.
const FLUSH_TIMEOUT: Duration = Duration::from_millis(250);
/// A listener that has heard nothing for this long checks its connection.
const PING_AFTER: Duration = Duration::from_secs(30);
const RECONNECT: Duration = Duration::from_secs(1);

pub(crate) struct Wakeups {
    pool: Arc<Pool>,
    runtime: Handle,
    notifier: Notifier,
    listening: Once,
    pending: Arc<Pending>,
    /// Closes once all that was owed has been sent.
    sent: Mutex<mpsc::Receiver<()>>,
}

#[derive(Default)]
struct Pending {
    work: AtomicBool,
    events: AtomicBool,
    is_closing: AtomicBool,
    changed: Notify,
}

impl Wakeups {
    pub(crate) fn new(pool: Arc<Pool>, runtime: Handle) -> Self {
        let (pending, (sending, sent)) = (Arc::<Pending>::default(), mpsc::channel());
        runtime.spawn(send_notices(pool.clone(), pending.clone(), sending));
        Self {
            pool,
            runtime,
            notifier: Notifier::default(),
            listening: Once::new(),
            pending,
            sent: Mutex::new(sent),
        }
    }

    pub(crate) fn announce(&self, topics: &[Topic]) {
        self.notifier.notify(topics);
        for topic in topics.iter().filter(|_| self.pool.settings.notifies) {
            let pending = match topic {
                Topic::Work => &self.pending.work,
                _ => &self.pending.events,
            };
            if !pending.swap(true, Ordering::SeqCst) {
                self.pending.changed.notify_one();
            }
        }
    }

    pub(crate) fn watch(&self, topic: Topic) -> Watch {
        let watch = self.notifier.watch(topic);
        // Through a pooler, `LISTEN` would stay on a session that others get next.
        if self.pool.settings.notifies && self.pool.is_direct() {
            let (pool, notifier) = (self.pool.clone(), self.notifier.clone());
            self.listening
                .call_once(|| drop(self.runtime.spawn(keep_listening(pool, notifier))));
        }
        watch
    }
}

/// Flushes pending notifications, because a command such as `approve` exits right after its commit.
impl Drop for Wakeups {
    fn drop(&mut self) {
        self.pending.is_closing.store(true, Ordering::SeqCst);
        self.pending.changed.notify_one();
        let _ = self.sent.lock().recv_timeout(FLUSH_TIMEOUT);
    }
}

async fn send_notices(pool: Arc<Pool>, pending: Arc<Pending>, _sending: mpsc::Sender<()>) {
    let mut next_events = Instant::now();
    loop {
        let is_closing = pending.is_closing.load(Ordering::SeqCst);
        if pending.work.swap(false, Ordering::SeqCst) {
            notify(&pool, WORK).await;
        }
        if (is_closing || Instant::now() >= next_events)
            && pending.events.swap(false, Ordering::SeqCst)
        {
            notify(&pool, EVENTS).await;
            next_events = Instant::now() + MIN_INTERVAL;
        }
        if is_closing {
            return;
        }
        if pending.events.load(Ordering::SeqCst) {
            drop(timeout_at(next_events, pending.changed.notified()).await)
        } else {
            pending.changed.notified().await
        }
    }
}

/// Sends a notification. If it is lost, listeners only wait until their next poll.
async fn notify(pool: &Pool, word: &str) {
    let notice =
        Statement::new("SELECT set_config('synchronous_commit', 'off', true), pg_notify($1, $2)");
    let notice = notice.with(&pool.settings.schema).with(word);
    let _ = pool.fetch(Purpose::IdempotentWrite, &notice).await;
}

async fn keep_listening(pool: Arc<Pool>, notifier: Notifier) {
    loop {
        listen(&pool.settings, &notifier).await;
        sleep(RECONNECT).await;
    }
}

/// Returns once its connection has failed.
async fn listen(settings: &Settings, notifier: &Notifier) -> Option<()> {
    let connections = PgPoolOptions::new()
        .max_connections(1)
        .acquire_timeout(settings.timeout)
        .connect_lazy_with(settings.hosts.current().clone());
    let mut listener = PgListener::connect_with(&connections).await.ok()?;
    listener.eager_reconnect(false);
    let subscribing = listener.listen(&settings.schema);
    timeout(settings.timeout, subscribing).await.ok()?.ok()?;
    // Wake all watchers, in case something happened while the listener was down.
    notifier.notify(&[Topic::Work, Topic::Events]);
    loop {
        match timeout(PING_AFTER, listener.try_recv()).await {
            Ok(notice) if notice.as_ref().ok()?.as_ref()?.payload() == WORK => {
                notifier.notify(&[Topic::Work])
            }
            Ok(_) => notifier.notify(&[Topic::Events]),
            Err(_) => {
                let ping = sqlx::raw_sql("SELECT").execute(&mut listener);
                timeout(settings.timeout, ping).await.ok()?.ok()?;
            }
        }
    }
}
