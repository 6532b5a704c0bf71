//! `import`: conversations from other systems.

mod coding;
mod source;
mod tally;

use std::path::PathBuf;

use clap::Args;
use clap::builder::NonEmptyStringValueParser;
use stepgate_config::Config;
use stepgate_core::{Error, Json, NewRun, Operator, Timestamp, ToolSet};
use stepgate_policy::transcript::{Forks, Importer, ReadError, Snapshots};

use super::flags::{check_labels, label};
use crate::context::Context;
use crate::exit::{Exit, Failure, Result};
use crate::terminal::{self, Line, Meter, Tone};
use coding::AsTheHook;
use source::Source;
use tally::Tally;

#[derive(Debug, Args)]
pub(super) struct Import {
    /// The files, or - for stdin
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
    /// When the conversations took place, in UTC, which is `now` to a rule [default: the file's own times, or the present]
    #[arg(long, value_name = "TIME", value_parser = time)]
    at: Option<Timestamp>,
    /// A label to give each run; may be repeated
    #[arg(long, value_name = "KEY=VALUE", value_parser = label)]
    label: Vec<(String, String)>,
    /// A value to record with each run, which is `run.context` to a rule
    #[arg(long, value_name = "JSON", value_parser = Json::parse)]
    context: Option<Json>,
    /// A scope for the runs, so that each has the calls of those before it in its history
    #[arg(long, value_name = "NAME")]
    scope: Option<String>,
    /// Count a call as failed if its result begins with this; may be repeated
    #[arg(long, value_name = "TEXT", value_parser = NonEmptyStringValueParser::new())]
    error_prefix: Vec<String>,
}

impl Import {
    pub(super) async fn run(self, context: &Context) -> Result<Exit> {
        let config = context.config()?;
        let (tools, key) = (config.specs()?, config.audit_key()?);
        let importer = self.importer(&config, &tools)?;
        let mut snapshots = Snapshots::default();
        let mut files = Source::all(&self.files, &mut snapshots)?;
        let is_all_empty = files.iter().all(|file| file.is_empty);
        for file in files.iter().filter(|file| file.is_empty) {
            let problem = format!("{} has no conversations", file.path.display());
            if is_all_empty {
                return Err(Failure::error(problem));
            }
            terminal::warn(problem);
        }
        // A scope's history is in the order of import, and a fork must come after its parent.
        files.sort_by_key(|file| file.times);
        let mut operator = Operator::new(context.database(Some(&config))?.open().await?);
        if let Some(key) = key {
            operator = operator.with_audit_key(key);
        }

        let (mut tally, mut forks, mut meter) = (Tally::default(), Forks::default(), Meter::new());
        for file in files {
            let path = file.path;
            for conversation in file.conversations()? {
                let (line, done) = match conversation {
                    Ok(earlier) if snapshots.is_superseded(&earlier) => {
                        tally.add_snapshot();
                        continue;
                    }
                    Ok(mut conversation) => {
                        let copies = forks.remove_copies(&mut conversation);
                        tally.look_over(&conversation, copies, &tools);
                        let (line, calls) = (conversation.line(), conversation.calls().count());
                        match importer.import(&operator, conversation).await {
                            Ok(imported) => (line, Ok((imported, calls))),
                            Err(error) => (line, Err(problem_in(error)?)),
                        }
                    }
                    Err(ReadError::Bad { line, problem, .. }) => (line, Err(problem)),
                    Err(error) => {
                        return Err(Failure::error(format!("{}: {error}", path.display())));
                    }
                };
                match done {
                    Ok((imported, calls)) => tally.add(imported, calls),
                    Err(problem) => {
                        meter.clear();
                        tally.add_error(path, line, problem);
                    }
                }
                meter.show(|| format!("Importing: {} so far", tally.counts()));
            }
        }
        meter.clear();

        tally.warn();
        let text = || [Line::new(Tone::Strong, "Imported ").plain(tally.counts())];
        context.print(&tally, text)?;
        Ok(Exit::done_if(tally.is_whole()))
    }

    fn importer(&self, config: &Config, tools: &ToolSet) -> Result<Importer> {
        check_labels(&self.label)?;
        let mut importer = Importer::new(tools.clone()).translator(AsTheHook::under(config)?);
        if let Some(at) = self.at {
            importer = importer.at(at);
        }
        if let Some(scope) = &self.scope {
            NewRun::new("").scope(scope).check()?;
            importer = importer.scope(scope);
        }
        if let Some(context) = &self.context {
            importer = importer.context(context.clone());
        }
        for (key, value) in &self.label {
            importer = importer.label(key, value);
        }
        let prefixes = self.error_prefix.iter();
        Ok(prefixes.fold(importer, Importer::error_prefix))
    }
}

/// What is wrong with one conversation. Any other error ends the import.
fn problem_in(error: Error) -> Result<String> {
    match error {
        Error::AlreadyExists(id) => Ok(format!(
            "the id {id} is already in use, by another run or by an earlier import of this conversation with other messages, --at, --scope, --context or --error-prefix; to replace it, first run `prune {id}`"
        )),
        Error::Invalid(_) | Error::Damaged(_) => Ok(error.to_string()),
        _ => Err(error.into()),
    }
}

/// Parses a UTC time. The seconds and the `Z` are optional.
fn time(text: &str) -> Result<Timestamp, &'static str> {
    let read = |ending| {
        humantime::parse_rfc3339_weak(&format!("{}{ending}", text.trim_end_matches('Z'))).ok()
    };
    let time = ["", ":00", "T00:00:00"].into_iter().find_map(read);
    time.map(Timestamp::from)
        .ok_or("write a time in UTC, as in 2030-01-31T09:00")
}
