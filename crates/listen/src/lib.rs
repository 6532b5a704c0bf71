//! Serving HTTP so that slow and idle clients cannot keep others out.
//!
//! ```no_run
//! # async fn example() -> std::io::Result<()> {
//! let routes = axum::Router::new().route("/health", axum::routing::get("ok"));
//! let listener = tokio::net::TcpListener::bind("127.0.0.1:8080").await?;
//! stepgate_listen::serve_routes(listener, routes, std::future::pending()).await;
//! # Ok(()) }
//! ```

mod probes;

use std::collections::HashMap;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::body::{Body, HttpBody};
use axum::http::Request;
use axum::serve::{Listener, ListenerExt};
use http_body_util::BodyExt;
use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper::service::{Service, service_fn};
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use parking_lot::Mutex;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::TcpListener;
use tokio::task::{AbortHandle, JoinSet};
use tokio::time::{Instant, timeout};
use tokio_io_timeout::TimeoutWriter;
use tokio_util::sync::CancellationToken;

pub use probes::{OPEN_METRICS, probes};

/// How long a client may take to send a request's head, or stay idle between requests.
const HEAD_TIMEOUT: Duration = Duration::from_secs(10);
/// How long a client may leave an answer unread.
const WRITE_TIMEOUT: Duration = Duration::from_secs(30);
/// How long requests in flight have to finish, once it is stopping.
const GRACE: Duration = Duration::from_secs(10);
const RETRY: Duration = Duration::from_millis(50);
const MAX_CONNECTIONS: usize = 1024;
const MAX_HEAD_BYTES: usize = 64 << 10;

/// Serves `routes` over plain HTTP/1 until `stop` resolves, and then gives the requests in flight ten
/// seconds.
///
/// A connection is closed once it has gone 10 seconds without a whole request head, or 30 without
/// reading its answer. At most 1,024 are open, or half of the process's limit on open files if that
/// is less. One more takes the place of the one that has kept the server waiting longest.
pub async fn serve_routes(listener: TcpListener, routes: Router, stop: impl Future<Output = ()>) {
    // An event is a small write that must not wait for the next.
    let listener = listener.tap_io(|stream| drop(stream.set_nodelay(true)));
    serve_on(listener, routes, stop).await;
}

/// As [`serve_routes`], on any kind of listener, such as a Unix socket.
pub async fn serve_on(mut listener: impl Listener, routes: Router, stop: impl Future<Output = ()>) {
    let (mut open, stopping) = (Connections::default(), CancellationToken::new());
    let most = most_connections();
    let accepting = async {
        loop {
            let (stream, _) = listener.accept().await;
            open.reduce_to(most - 1).await;
            open.add(stream, routes.clone(), stopping.clone());
        }
    };
    tokio::select! {
        () = stop => {}
        () = accepting => {}
    }
    drop(listener);
    stopping.cancel();
    let _ = timeout(GRACE, open.tasks.join_all()).await;
}

/// How many connections are open at most. Half of the process's file descriptors are left for its database
/// and tools.
pub fn most_connections() -> usize {
    #[cfg(unix)]
    if let Some(files) = rustix::process::getrlimit(rustix::process::Resource::Nofile).current {
        return (files / 2).clamp(1, MAX_CONNECTIONS as u64) as usize;
    }
    MAX_CONNECTIONS
}

#[derive(Default)]
struct Connections {
    tasks: JoinSet<()>,
    activities: HashMap<tokio::task::Id, (Activity, AbortHandle)>,
}

impl Connections {
    fn add(
        &mut self,
        stream: impl AsyncRead + AsyncWrite + Send + 'static,
        routes: Router,
        stopping: CancellationToken,
    ) {
        let activity = Activity::new();
        let task = self
            .tasks
            .spawn(serve(stream, routes, activity.clone(), stopping));
        self.activities.insert(task.id(), (activity, task));
    }

    /// Closes the longest-idle connections until only `count` remain. It never closes one whose request
    /// is being answered, and waits if all are.
    async fn reduce_to(&mut self, count: usize) {
        loop {
            while let Some(ended) = self.tasks.try_join_next_with_id() {
                self.forget(ended);
            }
            if self.tasks.len() <= count {
                return;
            }
            let waiting = (self.activities.values())
                .filter_map(|(activity, task)| Some((activity.idle_since()?, task)));
            if let Some((_, slowest)) = waiting.min_by_key(|(since, _)| *since) {
                slowest.abort();
            }
            if let Ok(Some(ended)) = timeout(RETRY, self.tasks.join_next_with_id()).await {
                self.forget(ended);
            }
        }
    }

    fn forget(&mut self, ended: Result<(tokio::task::Id, ()), tokio::task::JoinError>) {
        self.activities
            .remove(&ended.map_or_else(|error| error.id(), |(id, ())| id));
    }
}

async fn serve(
    stream: impl AsyncRead + AsyncWrite + Send + 'static,
    routes: Router,
    activity: Activity,
    stopping: CancellationToken,
) {
    let mut stream = TimeoutWriter::new(stream);
    stream.set_timeout(Some(WRITE_TIMEOUT));

    let routes = TowerToHyperService::new(routes);
    let answer = service_fn(|request: Request<Incoming>| {
        let answering = activity.shift(1);
        let awaiting_body = (!request.body().is_end_stream()).then(|| activity.shift(-1));
        let response = routes.call(request.map(|body| holding(Body::new(body), awaiting_body)));
        async {
            let response = response.await;
            response.map(|response| response.map(|body| holding(body, answering)))
        }
    });
    let mut connection = pin!(
        http1::Builder::new()
            .timer(TokioTimer::new())
            .header_read_timeout(HEAD_TIMEOUT)
            .max_buf_size(MAX_HEAD_BYTES)
            .serve_connection(TokioIo::new(Box::pin(stream)), answer)
    );
    let finished = stopping.run_until_cancelled(&mut connection).await;
    if finished.is_none() {
        connection.as_mut().graceful_shutdown();
        let _ = connection.await;
    }
}

/// The same body, which keeps `guard` for as long as it lasts.
fn holding(body: Body, guard: impl Send + 'static) -> Body {
    Body::new(body.map_err(move |error| {
        let _kept = &guard;
        error
    }))
}

/// Tracks whether a connection is waiting on the client or on the server.
#[derive(Clone)]
struct Activity(Arc<Mutex<ActivityState>>);

struct ActivityState {
    /// The requests that are being answered, less those whose body has yet to arrive.
    owed: i32,
    since: Instant,
}

/// A change of a [`Activity`], which is undone when this is dropped.
struct ActivityGuard(Activity, i32);

impl Activity {
    fn new() -> Self {
        let since = Instant::now();
        Self(Arc::new(Mutex::new(ActivityState { owed: 0, since })))
    }

    /// Since when the connection has been waiting on the client, if it is.
    fn idle_since(&self) -> Option<Instant> {
        let state = self.0.lock();
        (state.owed <= 0).then_some(state.since)
    }

    fn shift(&self, by: i32) -> ActivityGuard {
        self.add(by);
        ActivityGuard(self.clone(), by)
    }

    fn add(&self, owed: i32) {
        let mut state = self.0.lock();
        (state.owed, state.since) = (state.owed + owed, Instant::now());
    }
}

impl Drop for ActivityGuard {
    fn drop(&mut self) {
        self.0.add(-self.1);
    }
}
