//! `copy`: moving a SQLite database to PostgreSQL.

use std::path::Path;

use clap::Args;
use serde::Serialize;
use stepgate_config::Database;
use stepgate_core::store::RunQuery;
use stepgate_core::{Error, Reader};
use stepgate_postgres::Copied;

use super::verify::flaw_line;
use crate::context::{Context, with_audit_key};
use crate::display::counted;
use crate::exit::{Exit, Failure, Result};
use crate::terminal::{self, Line, Meter, Tone};

#[derive(Debug, Args)]
pub(super) struct CopyDatabase {
    /// A postgres:// URL. Give its password in PGPASSWORD or the password file
    #[arg(long, value_name = "URL")]
    to: String,
    /// Put the file back in use, if that URL holds no copy of it. Whatever has run there can run again
    #[arg(long)]
    undo: bool,
}

#[derive(Serialize)]
struct Moved {
    to: String,
    /// Whether an earlier command had already made the copy.
    already: bool,
    runs: u64,
    events: u64,
    approvals: u64,
    /// The runs that fail verification in the target database.
    faults: Vec<stepgate_core::Flaw>,
}

impl CopyDatabase {
    pub(super) async fn run(self, context: &Context) -> Result<Exit> {
        let (source, key) = context.database_and_key(context.config_if_any()?.as_ref())?;
        let Some(file) = source.file() else {
            return Err(
                Failure::usage("`copy` reads a SQLite file, and the database is a server")
                    .with_help("name the file with --db"),
            );
        };
        let Database::Server(server, to) =
            Database::named(Path::new(&self.to), Path::new("")).map_err(Failure::usage)?
        else {
            return Err(Failure::usage("--to takes a postgres:// URL"));
        };
        let source = stepgate_core::SqliteStore::builder(file)
            .on_wait(crate::context::report_wait)
            .open_existing()
            .await?;
        let with_key = |reader| with_audit_key(reader, key.clone());
        check_key(&with_key(Reader::new(source.clone()))).await?;
        let target = server.open().await?;
        if self.undo {
            target.undo_copy(&source).await?;
            terminal::remark(format!("{} takes writes again.", file.display()));
            if context.json {
                terminal::print_json(&serde_json::json!({"to": to, "undone": true}))?;
            }
            return Ok(Exit::Done);
        }

        let mut meter = Meter::new();
        let show = |copied: Copied| {
            meter.show(|| format!("Copying: {} so far", counted(copied.runs, "run")))
        };
        let copied = target.copy_from(&source, show).await;
        meter.clear();
        let copied = match (copied, source.successor().await) {
            (Err(error), Ok(Some(successor))) if successor.place == target.to_string() => {
                return Err(Failure::error(error).with_help(
                    "if the copy was cut short, and nothing has run there, add --undo and then copy again",
                ));
            }
            (copied, _) => copied?,
        };

        let reader = with_key(Reader::new(target));
        let counts = copied.unwrap_or_default();
        let moved = Moved {
            to,
            already: copied.is_none(),
            runs: counts.runs,
            events: counts.events,
            approvals: counts.approvals,
            faults: reader.audit().verify_all(Vec::new()).await?.faults,
        };
        context.print(&moved, || moved.lines())?;
        terminal::remark(format!(
            "{} takes no more writes. Put the URL in the config's `db`, or in STEPGATE_DB.",
            file.display()
        ));
        Ok(Exit::done_if(moved.faults.is_empty()))
    }
}

/// Checks the audit key against the oldest run. Otherwise a wrong key would only be noticed after the
/// source file had been retired.
async fn check_key(reader: &Reader) -> Result<()> {
    for run in reader.runs(&RunQuery::default().limit(1)).await? {
        if let Err(Error::Damaged(damage)) = reader.run(&run.id).await
            && (damage.position, &damage.fault) == (1, &stepgate_core::Fault::Altered)
        {
            return Err(Failure::error(damage)
                .with_help("use the config that names the database's audit key"));
        }
    }
    Ok(())
}

impl Moved {
    fn lines(&self) -> Vec<Line> {
        let done = if self.already {
            format!("This database had already been copied to {}", self.to)
        } else {
            format!(
                "Copied {}, {} and {} to {}",
                counted(self.runs, "run"),
                counted(self.events, "event"),
                counted(self.approvals, "open approval"),
                self.to
            )
        };
        let mut lines = vec![Line::new(Tone::Strong, done)];
        lines.extend(self.faults.iter().map(flaw_line));
        if self.faults.is_empty() {
            lines.push(Line::new(Tone::Good, "✓ ").plain("Every chain is intact there"));
        }
        lines
    }
}
