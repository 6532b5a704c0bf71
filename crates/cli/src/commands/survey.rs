//! Where each server's tools stand, for `check`.

use futures_util::future::join_all;
use serde::Serialize;
use stepgate_config::{Config, Database};
use stepgate_core::Tool;
use stepgate_mcp::{Bridge, Offer, Standing};

use crate::exit::Result;
use crate::servers;
use crate::terminal::{Line, Tone, section, table};

#[derive(Debug, Default, Serialize)]
pub(super) struct Surveyed {
    server: String,
    /// Why the server could not be asked. Its pinned tools are then assumed to be unchanged.
    error: Option<String>,
    offered: Vec<String>,
    refused: Vec<Refused>,
    unclassified: Vec<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    skipped: Vec<String>,
    /// The names that its refused tools would be offered under.
    #[serde(skip)]
    withheld: Vec<String>,
}

#[derive(Debug, Serialize)]
struct Refused {
    tool: String,
    reason: String,
}

impl Surveyed {
    pub(super) async fn all(config: &Config, database: &Database) -> Result<Vec<Self>> {
        let bridges = config.bridges(database)?;
        Ok(join_all(bridges.iter().map(|bridge| Self::of(bridge, config))).await)
    }

    async fn of(bridge: &Bridge, config: &Config) -> Self {
        let server = &bridge.server().offering(Offer::ALL);
        let bridge = bridge.on(server);
        let mut this = Self {
            server: server.name().to_owned(),
            ..Self::default()
        };
        let standings = bridge
            .survey()
            .await
            .inspect_err(|error| this.error = Some(servers::trouble(server, error)));
        for (tool, standing) in standings.unwrap_or_default() {
            match standing {
                Standing::Offered(_) => this.offered.push(tool),
                Standing::Refused(why) => this.refused.push(Refused {
                    tool,
                    reason: why.to_string(),
                }),
                _ if config.skips(server.name(), &tool) => this.skipped.push(tool),
                _ => this.unclassified.push(tool),
            }
        }
        let refused = bridge.tools().filter(|tool| tool.refusal().is_some());
        this.withheld = refused.map(|tool| tool.spec().name().to_owned()).collect();
        server.close().await;
        this
    }

    pub(super) fn withholds(&self, name: &str) -> bool {
        self.withheld.iter().any(|withheld| withheld == name)
    }

    pub(super) fn lines(&self) -> Vec<Line> {
        let counts = format!(
            ": {} offered, {} refused, {} unclassified",
            self.offered.len(),
            self.refused.len(),
            self.unclassified.len()
        );
        let heading = match &self.error {
            Some(error) => Line::new(Tone::Bad, "✗ ").plain(error),
            None => Line::new(Tone::Strong, format!("[mcp.{}]", self.server)).plain(counts),
        };
        let refused = self.refused.iter().map(|Refused { tool, reason }| {
            vec![
                Line::new(Tone::Bad, "refused"),
                Line::new(Tone::Plain, format!("{tool}: {reason}")),
            ]
        });
        let row = |state, tool| vec![Line::new(Tone::Faint, state), Line::new(Tone::Plain, tool)];
        let unclassified = self
            .unclassified
            .iter()
            .map(|tool| row("unclassified", tool));
        let skipped = self.skipped.iter().map(|tool| row("skipped", tool));
        let rows = table(refused.chain(unclassified).chain(skipped));
        [vec![Line::default()], section(heading, 2, rows)].concat()
    }
}
