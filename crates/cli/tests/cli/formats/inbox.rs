//! Where a webhook's notices arrive.

use std::collections::BTreeSet;
use std::sync::{Arc, Mutex};

use axum::Router;
use axum::http::StatusCode;
use axum::routing::post;
use serde_json::Value;
use tokio::net::TcpListener;
use tokio::runtime::Runtime;

use crate::support::{Process, Project, eventually};

const SECRET: &str = "whsec_YSBzZWNyZXQgdGhhdCBndWFyZHMgbm90aGluZyBhdCBhbGw=";

pub(super) struct Inbox {
    url: String,
    notices: Arc<Mutex<Vec<Value>>>,
    _runtime: Runtime,
}

impl Inbox {
    /// It accepts the notices of the types that `accepts` names, and answers the rest with 503.
    pub(super) fn accepting(accepts: &'static [&str]) -> Self {
        let notices = Arc::<Mutex<Vec<Value>>>::default();
        let arrived = notices.clone();
        let receive = async move |body: String| {
            let notice: Value = body.parse().unwrap();
            let is_accepted = accepts.contains(&notice["type"].as_str().unwrap());
            arrived.lock().unwrap().push(notice);
            if is_accepted {
                StatusCode::OK
            } else {
                StatusCode::SERVICE_UNAVAILABLE
            }
        };
        let runtime = Runtime::new().unwrap();
        let listener = runtime.block_on(TcpListener::bind("127.0.0.1:0")).unwrap();
        let url = format!("http://{}/", listener.local_addr().unwrap());
        runtime.spawn(axum::serve(listener, Router::new().route("/", post(receive))).into_future());
        Self {
            url,
            notices,
            _runtime: runtime,
        }
    }

    /// Starts the server that sends them.
    pub(super) fn served_by(&self, project: &Project) -> Process {
        let mut serve = project.command("serve --listen 0");
        serve.envs([("NOTICE_URL", &*self.url), ("NOTICE_SECRET", SECRET)]);
        let server = Process::spawn(&mut serve);
        server.expect("listening on");
        server
    }

    /// The runs that notices of this type were about, once there are at least `count` of them.
    pub(super) fn runs(&self, kind: &str, count: usize) -> BTreeSet<String> {
        eventually(|| {
            let notices = self.notices.lock().unwrap();
            let wanted = notices.iter().filter(|notice| notice["type"] == kind);
            let run = |notice: &Value| notice["data"]["run"]["id"].as_str().unwrap().to_owned();
            Some(BTreeSet::from_iter(wanted.map(run))).filter(|runs| runs.len() >= count)
        })
    }
}
