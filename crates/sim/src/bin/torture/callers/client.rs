//! A caller's side of the wire.

use std::time::{Duration, Instant};

use anyhow::{Result, bail, ensure};
use serde_json::Value;

use super::server::{SERVERS, socket};
use crate::site::Site;

const URL: &str = "http://localhost/api/v1/";
const PATIENCE: Duration = Duration::from_secs(120);

pub(super) struct Client(Vec<reqwest::Client>);

impl Client {
    pub(super) fn new(site: &Site) -> Result<Self> {
        let of_server = |server| {
            let client =
                stepgate_http::client::builder(&URL.parse()?).map_err(anyhow::Error::from_boxed)?;
            Ok(client.unix_socket(socket(site, server)).build()?)
        };
        (0..SERVERS).map(of_server).collect::<Result<_>>().map(Self)
    }

    /// Sends the same request to any server, until one answers it.
    pub(super) async fn post(&self, route: &str, body: &Value) -> Result<Value> {
        let began = Instant::now();
        while began.elapsed() < PATIENCE {
            let request = self.0[fastrand::usize(..SERVERS)].post(format!("{URL}{route}"));
            if let Ok(response) = request.body(body.to_string()).send().await
                && let status = response.status()
                && !status.is_server_error()
                && let Ok(text) = response.text().await
            {
                ensure!(status.is_success(), "{route} is answered with {text}");
                return Ok(serde_json::from_str(&text)?);
            }
            tokio::time::sleep(Duration::from_millis(20)).await;
        }
        bail!("no server answers {route}")
    }
}
