//! Starting servers, and having them list their tools.

use std::time::Duration;

use futures_util::future::join_all;
use stepgate_mcp::{Bridge, Offer, Server, Standing};

use crate::{News, Proxy};

/// How long a list of tools waits for servers that are starting, before it goes by their pins.
const LIST_TIMEOUT: Duration = Duration::from_secs(5);

impl Proxy {
    /// Starts the servers for hosts with this offer, unless that has been done. It tells the operator what
    /// cannot be offered.
    pub(crate) fn start_servers(&self, offer: Offer) {
        if !self.setup.offers.lock().insert(offer) {
            return;
        }
        if let Some(host) = &*self.shared.sole_host.lock() {
            self.servers().for_each(|it| it.serve_only(host.clone()));
        }
        let proxy = self.clone();
        tokio::spawn(async move {
            let bridges = proxy.setup.settings.bridges.iter();
            let surveys = join_all(bridges.map(|bridge| proxy.survey(bridge, offer)));
            proxy.until_stopped(surveys).await;
        });
    }

    async fn survey(&self, bridge: &Bridge, offer: Offer) {
        let server = &bridge.server().offering(offer);
        let found = match bridge.on(server).survey().await {
            Ok(found) => found,
            Err(ref error) => return self.report(News::Server { server, error }),
        };
        for (tool, standing) in &found {
            if let Standing::Refused(why) = standing {
                self.report(News::Refused { server, tool, why });
            }
        }
        if server.instructions().as_deref() != bridge.instructions() {
            self.report(News::OtherInstructions(server));
        }
    }

    /// Lists the tools of the servers that have said that those changed, so that hosts hear of it.
    pub(crate) async fn relist_stale(&self) {
        let offers = self.setup.offers.lock().clone();
        let all = offers
            .into_iter()
            .flat_map(|offer| self.servers().map(move |it| it.offering(offer)));
        let stale = Vec::from_iter(all.filter(Server::is_stale));
        if !stale.is_empty() {
            self.relist_all(stale).await;
        }
    }

    /// Has `server` list its tools, and says whether it did.
    pub(crate) async fn relist(&self, server: &Server) -> bool {
        let listed = server.definitions().await;
        listed
            .inspect_err(|error| self.report(News::Server { server, error }))
            .is_ok()
    }

    /// The same for several. This runs on a separate task, so that timing out does not kill a slow server.
    pub(crate) async fn relist_all(&self, servers: Vec<Server>) {
        let proxy = self.clone();
        let listing = tokio::spawn(async move {
            let all = join_all(servers.iter().map(|server| proxy.relist(server)));
            proxy.until_stopped(all).await
        });
        let _ = tokio::time::timeout(LIST_TIMEOUT, listing).await;
    }
}
