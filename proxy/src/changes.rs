//! Noticing when what a host is offered has changed.

use futures_util::FutureExt;
use futures_util::future::{BoxFuture, select_all};
use serde_json::Value;
use stepgate_mcp::{Offer, Server};

use crate::Proxy;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Change {
    Tools,
    ResourcesOrPrompts,
}

/// What one host has been told of.
pub(crate) struct Changes {
    proxy: Proxy,
    offer: Offer,
    tools: Vec<Value>,
    lookups: [Vec<String>; 2],
}

impl Changes {
    pub(crate) fn since_now(proxy: &Proxy, offer: Offer) -> Self {
        let proxy = proxy.current();
        Self {
            tools: proxy.listing(offer),
            lookups: proxy.lookup_servers(),
            offer,
            proxy,
        }
    }

    pub(crate) async fn next(&mut self) -> Change {
        loop {
            self.proxy = self.proxy.current();
            let hint = self.proxy.next_hint();
            let (tools, lookups) = (self.proxy.listing(self.offer), self.proxy.lookup_servers());
            if tools != self.tools {
                self.tools = tools;
                return Change::Tools;
            }
            if lookups != self.lookups || hint.await == Change::ResourcesOrPrompts {
                self.lookups = lookups;
                return Change::ResourcesOrPrompts;
            }
        }
    }
}

impl Proxy {
    /// Resolves when something may have changed since this was called.
    pub(crate) fn next_hint(&self) -> impl Future<Output = Change> + use<> {
        let settings = &self.setup.settings;
        let replaced = self.setup.replaced.clone().cancelled_owned();
        let mut hints: Vec<BoxFuture<'static, _>> = vec![replaced.map(|()| Change::Tools).boxed()];
        for server in self.servers() {
            hints.push(server.changed().map(|()| Change::Tools).boxed());
        }
        for server in settings.with_resources.iter().chain(&settings.with_prompts) {
            let changed = server.lookups_changed();
            hints.push(changed.map(|()| Change::ResourcesOrPrompts).boxed());
        }
        select_all(hints).map(|(change, ..)| change)
    }

    fn lookup_servers(&self) -> [Vec<String>; 2] {
        let settings = &self.setup.settings;
        let names = |servers: &[Server]| servers.iter().map(|it| it.name().to_owned()).collect();
        [
            names(&settings.with_resources),
            names(&settings.with_prompts),
        ]
    }
}
