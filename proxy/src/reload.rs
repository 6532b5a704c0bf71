//! Taking up other settings without a restart.

use std::collections::BTreeMap;
use std::sync::Arc;

use stepgate_core::Error;
use stepgate_mcp::{Bridge, Server};

use crate::{Proxy, ProxyBuilder};

impl Proxy {
    /// Serves by the settings of `next` from now on. Its gate must be on the same store. After an error,
    /// the old settings stay in force.
    ///
    /// A call that is running is finished as it began, and one that waits for a person is judged by the
    /// new policy. A server goes on running if it is reached in the same way, and lists the tools that
    /// have been pinned anew. Hosts are told if their list of tools has changed.
    pub async fn reload(&self, mut next: ProxyBuilder) -> Result<(), Error> {
        let old = self.current();
        let mut kept = BTreeMap::new();
        for bridge in &mut next.settings.bridges {
            if let Some(server) = old.running_server_for(bridge).await {
                *bridge = bridge.on(server);
                kept.insert(server.name(), server);
            }
        }
        let settings = &mut next.settings;
        for server in (settings.with_resources.iter_mut()).chain(&mut settings.with_prompts) {
            if let Some(running) = kept.get(server.name()).filter(|it| it.is_same_as(server)) {
                *server = Server::clone(running);
            }
        }
        let setup = next.into_setup()?;

        self.shared.current.send_replace(Arc::new(setup));
        self.shared.metrics.count_reload(true);
        old.setup.replaced.cancel();
        let replaced = old.servers().filter(|it| !kept.contains_key(it.name()));
        replaced.for_each(Server::retire);
        let (new, offers) = (self.current(), old.setup.offers.lock().clone());
        offers
            .into_iter()
            .for_each(|offer| new.start_servers(offer));
        Ok(())
    }

    /// Notes that new settings could not be used. Until the next [reload](Self::reload), the metrics and
    /// the status tool say so.
    pub fn note_failed_reload(&self) {
        self.shared.metrics.count_reload(false);
    }

    /// The server that is running for `next`, unless it must be restarted.
    async fn running_server_for(&self, next: &Bridge) -> Option<&Server> {
        let mut bridges = self.setup.settings.bridges.iter();
        let old = bridges.find(|old| old.server().is_same_as(next.server()))?;
        if old.is_behind(next) {
            let offers = self.setup.offers.lock().clone();
            let listed = offers.into_iter().map(|offer| old.server().offering(offer));
            self.relist_all(listed.collect()).await;
        }
        (!old.is_behind(next)).then_some(old.server())
    }
}
