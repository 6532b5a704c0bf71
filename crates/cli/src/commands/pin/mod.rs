//! `mcp pin`: recording servers' tools as they are now.

mod classify;
mod diff;

use clap::Args;
use serde_json::json;
use stepgate_config::Config;
use stepgate_mcp::{Change, Definition, Lock, Server};

use crate::context::Context;
use crate::display::counted;
use crate::exit::{Exit, Failure, Result};
use crate::replace::replace;
use crate::servers;
use crate::terminal::{self, Keyboard, Line, Signals, Tone, prose, section};

#[derive(Debug, Args)]
pub(super) struct Pin {
    /// The servers to pin [default: all]
    servers: Vec<String>,
    /// Ask for the class of each tool that has no entry, and add the entries to the config
    #[arg(short, long, conflicts_with_all = ["dry_run", "json"])]
    interactive: bool,
    /// Write nothing, and exit 1 if anything has changed
    #[arg(long)]
    dry_run: bool,
}

struct Pinned {
    server: String,
    tools: usize,
    changes: Vec<Change>,
    unclassified: Vec<Definition>,
}

impl Pin {
    pub(super) async fn run(self, context: &Context) -> Result<Exit> {
        let config = context.config()?;
        let names = if self.servers.is_empty() {
            config.server_names().map(str::to_owned).collect()
        } else {
            self.servers.clone()
        };
        if names.is_empty() {
            return Err(Failure::usage("the config has no [mcp.NAME] table")
                .with_help("add one, or start from a host's file with `init --from`"));
        }
        let no_terminal = || Failure::usage("--interactive needs a terminal");
        let keyboard = self
            .interactive
            .then(|| Keyboard::attached().ok_or_else(no_terminal))
            .transpose()?;
        let (mut lock, database) = (config.lock()?, context.database(Some(&config))?);

        let (mut all, mut failed, mut exit) = (Vec::new(), Vec::new(), Exit::Done);
        for name in &names {
            let pinned = match config.bridge(name, &lock, &database) {
                Ok(bridge) => pin(bridge.server(), &config, &mut lock).await,
                Err(error) => Err(error.into()),
            };
            match pinned {
                Ok(pinned) => all.push(pinned),
                Err(failure) => {
                    exit = failure.report();
                    failed.push(name);
                }
            }
        }
        if !self.dry_run && !all.is_empty() {
            // Others may read it, as they may a lock file in a repository.
            replace(&config.lock_path(), 0o644, |file| write!(file, "{lock}"))?;
        }
        let described = Vec::from_iter(all.iter().map(Pinned::to_json));
        let json = json!({"dry_run": self.dry_run, "servers": described, "failed": failed});
        context.print(&json, || all.iter().flat_map(|pinned| pinned.lines(&self)))?;
        if let Some(mut keyboard) = keyboard {
            let entries = classify::ask_about(&all, &mut keyboard, &mut Signals::catch()?).await;
            if !entries.is_empty() {
                let kept = config.append(&entries.join("\n")).map_err(Failure::from);
                let kept = kept.and_then(|written| Ok(written?));
                kept.map_err(|error| {
                    error.with_help(format!("add them by hand: {}", entries.join(" ")))
                })?;
            }
            terminal::remark(format!(
                "Added {} to {}.",
                counted(entries.len(), "tool"),
                context.config_path().display()
            ));
        }
        let has_changed = all.iter().any(|pinned| !pinned.changes.is_empty());
        Ok(if self.dry_run && has_changed {
            Exit::Failed
        } else {
            exit
        })
    }
}

async fn pin(server: &Server, config: &Config, lock: &mut Lock) -> Result<Pinned> {
    let listed = server.definitions().await;
    let listed = listed.map_err(|error| Failure::error(servers::trouble(server, &error)));
    server.close().await;
    let tools = listed?;
    let is_unclassified = |tool: &&Definition| !config.has_entry(server.name(), tool.name());
    Ok(Pinned {
        server: server.name().to_owned(),
        tools: tools.len(),
        unclassified: tools.iter().filter(is_unclassified).cloned().collect(),
        changes: lock.pin(server.name(), tools),
    })
}

impl Pinned {
    fn lines(&self, flags: &Pin) -> Vec<Line> {
        let state = match (self.changes.len(), flags.dry_run) {
            (0, _) => "as they were pinned".to_owned(),
            (count, true) => format!("{} not pinned", counted(count, "change")),
            (count, false) => format!("{} pinned", counted(count, "change")),
        };
        let heading = Line::new(Tone::Strong, &self.server)
            .plain(format!(": {}, {state}", counted(self.tools, "tool")));
        let mut lines = section(heading, 2, self.changes.iter().flat_map(diff::lines));
        if !self.unclassified.is_empty() && !flags.interactive {
            let advice = "# Not offered until they have an entry. These classes are only the server's own hints:";
            lines.extend([Line::default(), Line::new(Tone::Faint, advice)]);
            lines.extend(prose(&self.suggestions().join("\n")));
        }
        lines.push(Line::default());
        lines
    }

    fn suggestions(&self) -> Vec<String> {
        self.unclassified
            .iter()
            .map(|tool| classify::entry(&self.server, tool, tool.suggested_effect()))
            .collect()
    }

    fn to_json(&self) -> serde_json::Value {
        let changes = self.changes.iter().map(
            |change| json!({"tool": change.tool, "before": change.before, "after": change.after}),
        );
        json!({"server": self.server, "tools": self.tools, "changes": Vec::from_iter(changes), "suggested": self.suggestions()})
    }
}
