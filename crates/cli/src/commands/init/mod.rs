//! `init`: a config to start from, for a model that this machine can reach or for a host's servers.

mod files;
mod from;
mod survey;

use std::path::{Path, PathBuf};

use clap::Args;
use serde_json::json;

use crate::context::Context;
use crate::display::next;
use crate::exit::{Exit, Failure, Result};
use crate::folders::user_config;
use crate::terminal::{self, Line, Tone, table};
use files::{SHARED, create};
use from::FromHosts;
use survey::Finding;

const STARTER: &str = include_str!("starter.toml");
/// The line of [`STARTER`] that is replaced with the model's keys.
const MODEL_KEYS: &str = "# {model}\n";

#[derive(Debug, Args)]
pub(super) struct Init {
    /// Put MCP servers behind `proxy`: those of a host's file, or of every host that is found. Their
    /// entries, and so their secrets, go into a private file
    #[arg(long, value_name = "FILE")]
    from: Option<Option<PathBuf>>,
    /// Accept every suggestion of --from, and rewrite the hosts' files without asking
    #[arg(short, long, requires = "from", conflicts_with = "undo")]
    yes: bool,
    /// Give the hosts their own servers back, or only the one of --from FILE. Later edits are kept
    #[arg(long, conflicts_with = "user")]
    undo: bool,
    /// Write your own config, which is found from any folder that has none
    #[arg(long, conflicts_with = "config")]
    user: bool,
}

impl Init {
    pub(super) async fn run(self, context: &Context) -> Result<Exit> {
        let file = self.from.as_ref().and_then(Option::as_deref);
        if self.undo {
            return from::undo(file, context);
        }
        if self.from.is_some() {
            let from_hosts = FromHosts {
                file,
                for_user: self.user,
                accepts_all: self.yes,
            };
            return from_hosts.run(context).await;
        }
        let path = if self.user {
            user_config().ok_or_else(|| Failure::usage("--user needs HOME to be set"))?
        } else {
            context.config_path_here().to_owned()
        };
        // Fail before the survey of providers, which may have to wait for a server.
        if path.exists() {
            return Err(already_exists(&path));
        }
        if self.user {
            warn_if_hidden(&path, context);
        }
        for_model(&path, context).await
    }
}

fn already_exists(config: &Path) -> Failure {
    Failure::usage(format!("{} already exists", config.display()))
        .with_help("edit it, or name another file with --config")
}

/// Warns if commands in this folder would not find the user's `own` config.
fn warn_if_hidden(own: &Path, context: &Context) {
    let here = context.config_path_here();
    if here.exists() && here.canonicalize().ok() != own.canonicalize().ok() {
        terminal::warn(format!(
            "in this folder, {} comes before your own config: run the next commands elsewhere",
            here.display()
        ));
    }
}

fn suggest(commands: &[&str], context: &Context) {
    let commands = commands.iter().map(|rest| context.advice().command(rest));
    terminal::tell(next::lines(&Vec::from_iter(commands)));
}

async fn for_model(path: &Path, context: &Context) -> Result<Exit> {
    let findings = survey::survey().await.map_err(Failure::error)?;
    let chosen = survey::choose(&findings).ok_or_else(|| {
        Failure::error("this build has no model adapter that is ready for production")
    })?;
    create(path, &starter(chosen), SHARED)?;

    let name = path.display().to_string();
    if context.json {
        terminal::print_json(&json!({
            "config": name,
            "provider": chosen.provider,
            "model": chosen.model,
            "providers": findings,
        }))?;
        return Ok(Exit::Done);
    }
    terminal::tell(table(findings.iter().map(row)));
    let outcome = if chosen.found.is_available() {
        format!(", for {} ({}).", chosen.model, chosen.provider)
    } else {
        ". No model was found: set its [model] to one that you can reach.".to_owned()
    };
    terminal::print([Line::new(Tone::Good, "Wrote ").plain(name).plain(outcome)])?;
    let first_run = r#"run "Save a note with today's date""#;
    suggest(&["check", "conformance --live", first_run], context);
    Ok(Exit::Done)
}

fn starter(chosen: &Finding) -> String {
    let keys = [
        ("provider", Some(chosen.provider.as_str())),
        ("name", Some(chosen.model.as_str())),
        ("api_key_env", chosen.api_key_env),
    ];
    // The model's name may come from a server, so it is encoded as TOML and not pasted between quotes.
    let line =
        |(key, value): (_, Option<_>)| Some(format!("{key} = {}\n", toml::Value::from(value?)));
    let mut lines: String = keys.into_iter().filter_map(line).collect();
    // A key of a whole organisation works only with this header.
    if chosen.provider == "anthropic"
        && std::env::var_os("ANTHROPIC_WORKSPACE_ID").is_some_and(|id| !id.is_empty())
    {
        lines += "headers = { anthropic-workspace-id = \"${ANTHROPIC_WORKSPACE_ID}\" }\n";
    }
    STARTER.replacen(MODEL_KEYS, &lines, 1)
}

fn row(finding: &Finding) -> Vec<Line> {
    let found = &finding.found;
    let (is_usable, state) = match (found.problem().zip(found.remedy()), finding.api_key_env) {
        (Some((problem, remedy)), _) => (false, format!("{problem}; {remedy}")),
        (None, Some(variable)) => (true, format!("{variable} is set")),
        (None, None) => (true, format!("has {}", found.models().join(", "))),
    };
    let mark = if is_usable {
        Line::new(Tone::Good, "✓ ")
    } else {
        Line::new(Tone::Faint, "- ")
    };
    vec![mark.plain(&finding.provider), Line::new(Tone::Faint, state)]
}
