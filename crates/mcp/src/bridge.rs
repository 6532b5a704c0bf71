//! A server, its entries and its pins, together.

use std::collections::{BTreeMap, BTreeSet};

use stepgate_core::Digest;

use crate::{Definition, Entry, Lock, McpTool, Refusal, Server, ServerError};

/// The tools of one server that an operator has classified.
#[derive(Clone, Debug)]
pub struct Bridge {
    server: Server,
    tools: BTreeMap<String, Result<McpTool, Refusal>>,
    instructions: Option<String>,
    /// The fingerprints of all of its server's pins, with or without an entry.
    pins: BTreeSet<Digest>,
}

/// Where one of a server's tools stands.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Standing {
    /// It may be used.
    Offered(McpTool),
    /// It has an entry, and may not be used.
    Refused(Refusal),
    /// It has no entry, and so is not offered.
    Unclassified(Definition),
}

impl Bridge {
    /// `entries` are keyed by each tool's name on the server. This does not connect.
    pub fn new(
        server: Server,
        entries: impl IntoIterator<Item = (impl Into<String>, Entry)>,
        lock: &Lock,
    ) -> Self {
        let tools = entries.into_iter().map(|(name, entry)| {
            let name = name.into();
            let tool = match lock.get(server.name(), &name) {
                Some(pinned) => McpTool::new(server.clone(), entry, pinned.clone()),
                None => Err(Refusal::NotPinned),
            };
            (name, tool)
        });
        Self {
            tools: tools.collect(),
            instructions: lock.instructions(server.name()).map(str::to_owned),
            pins: lock.fingerprints(server.name()),
            server,
        }
    }

    /// Its server.
    pub fn server(&self) -> &Server {
        &self.server
    }

    /// Its server's instructions, as they were pinned.
    pub fn instructions(&self) -> Option<&str> {
        self.instructions.as_deref()
    }

    /// The same entries and pins on another handle to the same server, such as one that is running.
    #[must_use]
    pub fn on(&self, server: &Server) -> Self {
        let tools = self.tools.iter().map(|(name, tool)| {
            let tool = tool.clone().map(|tool| tool.on(server.clone()));
            (name.clone(), tool)
        });
        Self {
            server: server.clone(),
            tools: tools.collect(),
            instructions: self.instructions.clone(),
            pins: self.pins.clone(),
        }
    }

    /// Whether `next` has pinned a tool anew that this bridge's server did not have when it last listed
    /// its tools. Its program may have been upgraded since it was started.
    pub fn is_behind(&self, next: &Self) -> bool {
        (next.pins.difference(&self.pins)).any(|pin| !self.server.may_have(pin))
    }

    /// The tools that have an entry and a usable pin. One that turns out to have changed refuses its
    /// calls.
    pub fn tools(&self) -> impl Iterator<Item = McpTool> {
        self.tools.values().flatten().cloned()
    }

    /// Asks the server for its tools, and says where each of those and each entry stands.
    pub async fn survey(&self) -> Result<BTreeMap<String, Standing>, ServerError> {
        let listed = self.server.definitions().await?.into_iter();
        let mut all: BTreeMap<_, _> = listed
            .map(|tool| (tool.name().to_owned(), Standing::Unclassified(tool)))
            .collect();
        for (name, tool) in &self.tools {
            let standing = match tool {
                _ if !all.contains_key(name) => Standing::Refused(Refusal::Missing),
                Ok(tool) => tool
                    .refusal_under(self.server.offer())
                    .map_or_else(|| Standing::Offered(tool.clone()), Standing::Refused),
                Err(refusal) => Standing::Refused(refusal.clone()),
            };
            all.insert(name.clone(), standing);
        }
        Ok(all)
    }
}
