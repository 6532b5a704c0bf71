//! What a config's servers list now, beside what is pinned and classified.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use futures_util::future::join_all;
use serde_json::{Value, json};
use stepgate_config::{Config, Database};
use stepgate_core::Effect;
use stepgate_mcp::{Change, Definition, Entry, Lock, Offer, Refusal, Server};

use super::edit::{add_name, read_config, write_config};
use super::profile::Profile;
use super::suggestion::Suggestion;
use crate::exit::{Failure, Result};
use crate::replace::replace;
use crate::servers;

/// Nothing is written until it is [pinned](Self::pin) or [accepted](Self::accept).
pub(crate) struct Survey {
    pub(super) path: PathBuf,
    config: Config,
    lock: Lock,
    pub(super) listings: Vec<Listing>,
}

/// A server that did not list its tools.
pub(crate) struct Silent {
    pub(crate) server: String,
    pub(crate) failure: Failure,
    pub(crate) cause: Cause,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Cause {
    /// Its table does not make a server, so no proxy would start with it.
    BadTable,
    NeedsLogin,
    Down,
}

/// One server's part of a survey.
pub(super) struct Listing {
    pub(super) server: String,
    pub(super) profile: Option<&'static Profile>,
    pub(super) tools: Vec<Definition>,
    pub(super) changes: Vec<Change>,
    pub(super) instructions: Instructions,
    pub(super) suggestions: Vec<Suggestion>,
    /// The tools that the host's entry switches off.
    pub(super) switched_off: Vec<String>,
    /// The tools that the config's `skip` has, or is to get.
    pub(super) skipped: Vec<String>,
    /// The tools that no entry could offer.
    pub(super) unusable: Vec<(String, Refusal)>,
}

/// What a server tells a model about itself.
#[derive(serde::Serialize)]
pub(super) struct Instructions {
    pub(super) before: Option<String>,
    pub(super) after: Option<String>,
}

impl Survey {
    /// Starts the servers `names` side by side, and closes them again.
    pub(crate) async fn take(
        path: &Path,
        config: Config,
        database: &Database,
        names: &[String],
    ) -> Result<(Self, Vec<Silent>)> {
        let mut survey = Self {
            path: path.to_owned(),
            lock: config.lock()?,
            config,
            listings: Vec::new(),
        };
        let answers = join_all(names.iter().map(|name| survey.list(name, database))).await;
        let mut silent = Vec::new();
        for answer in answers {
            match answer {
                Ok((server, tools)) => survey.add(&server, tools)?,
                Err(server) => silent.push(server),
            }
        }
        Ok((survey, silent))
    }

    /// Writes the lock file.
    pub(super) fn pin(&self) -> Result<()> {
        if self.listings.is_empty() {
            return Ok(());
        }
        // Others may read it, as they may a lock file in a repository.
        let path = self.config.lock_path();
        replace(&path, 0o644, |file| write!(file, "{}", self.lock))
    }

    /// Pins the tools, adds the suggested entries to the config, and returns how many those are.
    pub(crate) fn accept(&self) -> Result<usize> {
        self.pin()?;
        self.write_skips()?;
        let suggestions = self.listings.iter().flat_map(|it| &it.suggestions);
        let entries: Vec<_> = suggestions.map(Suggestion::to_toml).collect();
        if !entries.is_empty() {
            // The file may have been edited while a person was reading.
            let appended = Config::load(&self.path).and_then(|it| it.append(&entries.join("\n")));
            let written = appended.map_err(Failure::from).and_then(|it| Ok(it?));
            written.map_err(|failure| {
                failure.with_help("`mcp pin --json` gives the entries, to add by hand")
            })?;
        }
        Ok(entries.len())
    }

    fn write_skips(&self) -> Result<()> {
        let mut new = Vec::new();
        for Listing {
            server, skipped, ..
        } in &self.listings
        {
            let tools = skipped.iter().filter(|it| !self.config.skips(server, it));
            new.extend(tools.map(|tool| (server, tool)));
        }
        if new.is_empty() {
            return Ok(());
        }
        let mut document = read_config(&self.path)?;
        for (server, tool) in new {
            if document
                .get("mcp")
                .is_some_and(|tables| tables.get(server).is_some())
            {
                add_name(&mut document["mcp"][server], "skip", tool);
            }
        }
        write_config(&self.path, &document)
    }

    /// Whether a person has anything to accept.
    pub(crate) fn has_news(&self) -> bool {
        let has_news = |it: &Listing| it.change_count() > 0 || !it.suggestions.is_empty();
        self.listings.iter().any(has_news)
    }

    pub(super) fn to_json(&self) -> Vec<Value> {
        let describe = |listing: &Listing| listing.to_json(&self.path);
        self.listings.iter().map(describe).collect()
    }

    async fn list(
        &self,
        name: &str,
        database: &Database,
    ) -> Result<(Server, Vec<Definition>), Silent> {
        let silent = |failure, cause| Silent {
            server: name.to_owned(),
            failure,
            cause,
        };
        let bridge = self.config.bridge(name, &self.lock, database);
        let bridge = bridge.map_err(|error| silent(error.into(), Cause::BadTable))?;
        // Some servers list a tool only to a client that offers what the tool needs.
        let server = bridge.server().offering(Offer::ALL);
        let listed = server.definitions().await.map_err(|error| {
            let failure = Failure::error(servers::trouble(&server, &error));
            if error.needs_login() {
                silent(failure, Cause::NeedsLogin)
            } else {
                silent(failure, Cause::Down)
            }
        });
        server.close().await;
        Ok((server, listed?))
    }

    fn add(&mut self, server: &Server, tools: Vec<Definition>) -> Result<()> {
        let name = server.name();
        let instructions = Instructions {
            before: self.lock.instructions(name).map(str::to_owned),
            after: server.instructions(),
        };
        let mut listing = Listing {
            server: name.to_owned(),
            profile: Profile::of(&tools),
            changes: self.lock.pin(name, tools.clone()),
            tools,
            instructions,
            suggestions: Vec::new(),
            switched_off: Vec::new(),
            skipped: Vec::new(),
            unusable: Vec::new(),
        };
        let instructions = listing.instructions.after.as_deref();
        self.lock.pin_instructions(name, instructions);
        listing.suggest(&self.config)?;
        self.listings.push(listing);
        Ok(())
    }
}

impl Listing {
    pub(super) fn change_count(&self) -> usize {
        let Instructions { before, after } = &self.instructions;
        self.changes.len() + usize::from(before != after)
    }

    fn suggest(&mut self, config: &Config) -> Result<()> {
        let host_entry = config.host_entry(&self.server)?.unwrap_or_default();
        let (stated, mut names) = (config.stated_outcomes(), BTreeSet::new());
        for tool in &self.tools {
            let name = tool.name();
            // A server may list a name twice, and a config may not.
            let is_skipped = config.skips(&self.server, name);
            if (config.has_entry(&self.server, name) && !is_skipped) || !names.insert(name) {
                continue;
            }
            if !host_entry.offers(name) {
                self.switched_off.push(name.to_owned());
            } else if is_skipped {
                self.skipped.push(name.to_owned());
            } else if let Err(why) = Entry::new(Effect::RemoteMutation).spec(&self.server, tool) {
                self.unusable.push((name.to_owned(), why));
            } else {
                let known = self.profile.and_then(|profile| profile.facts(tool));
                let mut suggestion = Suggestion::new(&self.server, tool.clone(), known, &stated);
                suggestion.host_asks = host_entry.asks_before(name);
                self.suggestions.push(suggestion);
            }
        }
        Ok(())
    }

    fn to_json(&self, config: &Path) -> Value {
        let change = |change: &Change| {
            json!({
                "tool": change.tool,
                "before": change.before,
                "after": change.after,
                "fingerprint": change.after.as_ref().map(Definition::fingerprint),
            })
        };
        let suggested = self.suggestions.iter().map(Suggestion::to_toml);
        json!({
            "server": self.server,
            "config": config.to_string_lossy(),
            "profile": self.profile.map(|profile| profile.name),
            "tools": self.tools.len(),
            "changes": Vec::from_iter(self.changes.iter().map(change)),
            "instructions": self.instructions,
            "suggested": Vec::from_iter(suggested),
        })
    }
}
