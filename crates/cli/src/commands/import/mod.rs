//! `import`: conversations from other systems.

use std::collections::BTreeSet;
use std::fs::File;
use std::io::{self, Read};
use std::path::PathBuf;

use clap::Args;
use clap::builder::NonEmptyStringValueParser;
use serde::Serialize;
use stepgate_core::{Error, Imported, Operator, Timestamp, ToolSet};
use stepgate_policy::transcript::{Conversation, Conversations, Importer, ReadError};

use super::flags::{check_labels, label};
use crate::context::Context;
use crate::display::counted;
use crate::exit::{Exit, Failure, Result};
use crate::terminal::{self, Line, Meter, Tone};

/// How many errors are printed. A file of the wrong kind would have one on every line.
const MAX_SHOWN: usize = 100;

#[derive(Debug, Args)]
pub(super) struct Import {
    /// The file, or - for stdin
    file: PathBuf,
    /// When the conversations took place, in UTC, which is `now` to a rule [default: the present]
    #[arg(long, value_name = "TIME", value_parser = time)]
    at: Option<Timestamp>,
    /// A label to give each run; may be repeated
    #[arg(long, value_name = "KEY=VALUE", value_parser = label)]
    label: Vec<(String, String)>,
    /// Count a call as failed if its result begins with this; may be repeated
    #[arg(long, value_name = "TEXT", value_parser = NonEmptyStringValueParser::new())]
    error_prefix: Vec<String>,
}

#[derive(Debug, Default, Serialize)]
struct Tally {
    imported: usize,
    /// The number of calls in the imported conversations.
    calls: usize,
    already: usize,
    errors: Vec<BadLine>,
    unknown_tools: BTreeSet<String>,
    stray_results: usize,
    /// Calls whose arguments are not usable JSON. No policy is asked about them.
    invalid_calls: usize,
}

#[derive(Debug, Serialize)]
struct BadLine {
    line: usize,
    problem: String,
}

impl Import {
    pub(super) async fn run(self, context: &Context) -> Result<Exit> {
        let config = context.config()?;
        let (tools, key) = (config.specs()?, config.audit_key()?);
        let importer = self.importer(&tools)?;
        let name = self.file.display();
        let mut conversations = Conversations::new(self.open()?).peekable();
        match conversations.peek() {
            None => return Err(Failure::error(format!("{name} has no conversations"))),
            Some(Err(ReadError::Io(error))) => return Err(Failure::bad_file(&self.file, error)),
            Some(_) => {}
        }
        let mut operator = Operator::new(context.database(Some(&config))?.open().await?);
        if let Some(key) = key {
            operator = operator.with_audit_key(key);
        }

        let (mut tally, mut meter) = (Tally::default(), Meter::new());
        for conversation in conversations {
            let bad = match conversation {
                Ok(conversation) => {
                    tally
                        .import(conversation, &importer, &operator, &tools)
                        .await?
                }
                Err(ReadError::Bad { line, problem, .. }) => Some(BadLine { line, problem }),
                Err(error) => return Err(Failure::error(format!("{name}: {error}"))),
            };
            if let Some(bad) = bad {
                if tally.errors.len() < MAX_SHOWN {
                    meter.clear();
                    Failure::error(format!("{name}, line {}: {}", bad.line, bad.problem)).report();
                }
                tally.errors.push(bad);
            }
            meter.show(|| format!("Importing: {} so far", tally.counts()));
        }
        meter.clear();

        tally.warn();
        let text = || [Line::new(Tone::Strong, "Imported ").plain(tally.counts())];
        context.print(&tally, text)?;
        Ok(Exit::done_if(tally.errors.is_empty()))
    }

    fn importer(&self, tools: &ToolSet) -> Result<Importer> {
        check_labels(&self.label)?;
        let mut importer = Importer::new(tools.clone());
        if let Some(at) = self.at {
            importer = importer.at(at);
        }
        for (key, value) in &self.label {
            importer = importer.label(key, value);
        }
        let prefixes = self.error_prefix.iter();
        Ok(prefixes.fold(importer, Importer::error_prefix))
    }

    fn open(&self) -> Result<Box<dyn Read>> {
        if self.file.as_os_str() == "-" {
            return Ok(Box::new(io::stdin()));
        }
        let file = File::open(&self.file).map_err(|error| Failure::bad_file(&self.file, error))?;
        Ok(Box::new(file))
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

impl Tally {
    async fn import(
        &mut self,
        conversation: Conversation,
        importer: &Importer,
        operator: &Operator,
        tools: &ToolSet,
    ) -> Result<Option<BadLine>> {
        let (line, calls) = (conversation.line(), conversation.calls().count());
        let unknown = conversation
            .calls()
            .filter(|name| tools.get(name).is_none());
        self.unknown_tools.extend(unknown.map(str::to_owned));
        self.stray_results += conversation.stray_results();
        self.invalid_calls += conversation.invalid_calls();
        let problem = match importer.import(operator, conversation).await {
            Ok(Imported::New) => {
                self.imported += 1;
                self.calls += calls;
                return Ok(None);
            }
            Ok(_) => {
                self.already += 1;
                return Ok(None);
            }
            Err(Error::AlreadyExists(id)) => {
                format!(
                    "the id {id} is that of another run or conversation, or of this one under another --at or --error-prefix; `prune {id}` makes room"
                )
            }
            Err(error @ (Error::Invalid(_) | Error::Damaged(_))) => error.to_string(),
            Err(error) => return Err(error.into()),
        };
        Ok(Some(BadLine { line, problem }))
    }

    fn counts(&self) -> String {
        let conversations = counted(self.imported, "conversation");
        let mut counts = format!("{conversations} with {}", counted(self.calls, "call"));
        for (count, what) in [
            (self.already, "already there"),
            (self.errors.len(), "not read"),
        ] {
            counts.extend((count > 0).then(|| format!(", {count} {what}")));
        }
        counts
    }

    fn warn(&self) {
        if self.errors.len() > MAX_SHOWN {
            terminal::warn(format!(
                "only the first {MAX_SHOWN} errors are shown; --json has all"
            ));
        }
        if !self.unknown_tools.is_empty() {
            let names =
                Vec::from_iter(self.unknown_tools.iter().take(MAX_SHOWN).cloned()).join(", ");
            terminal::warn(format!(
                "the config lacks these tools, so they count as destructive: {names}"
            ));
            terminal::remark("Once they are in it, `recheck --specs current` uses them.");
        }
        if self.invalid_calls > 0 {
            let calls = counted(self.invalid_calls, "call");
            terminal::warn(format!(
                "kept {calls} as invalid, for arguments that are not usable JSON: `recheck` passes those over"
            ));
        }
        if self.stray_results > 0 {
            let results = counted(self.stray_results, "result");
            terminal::warn(format!("left out {results} with no call before it"));
        }
    }
}
