//! `rekey`: giving a database an audit key, or another one.

use clap::{ArgGroup, Args};
use stepgate_core::AuditKey;

use super::decide::refuse_tools;
use crate::context::Context;
use crate::display::counted;
use crate::exit::{Exit, Failure, Result};
use crate::terminal::{Line, Tone};

#[derive(Debug, Args)]
#[command(group = ArgGroup::new("from").required(true))]
pub(super) struct Rekey {
    /// The variable that holds the earlier key
    #[arg(long, value_name = "NAME", group = "from")]
    from_env: Option<String>,
    /// The database has had no key. Whatever is in it now is taken as genuine
    #[arg(long, group = "from")]
    from_none: bool,
}

impl Rekey {
    pub(super) async fn run(self, context: &Context) -> Result<Exit> {
        refuse_tools()?;
        let config = context.config()?;
        if config.audit_key()?.is_none() {
            let help = "set `audit_key_env` to the variable that holds the new key";
            return Err(Failure::usage("the config has no audit key").with_help(help));
        }
        let read = |name: String| {
            // The name is left out, since the usual mistake is to give the key itself.
            let secret = std::env::var(name)
                .map_err(|_| Failure::usage("--from-env names no variable that is set"))?;
            AuditKey::new(secret.as_bytes()).map_err(Failure::usage)
        };
        let old = self.from_env.map(read).transpose()?;
        let done = context
            .operator_under(Some(&config))
            .await?
            .rekey(old)
            .await?;
        context.print(&done, || {
            let faults = done.faults.iter().map(|flaw| {
                let run = flaw
                    .run
                    .as_ref()
                    .map(ToString::to_string)
                    .unwrap_or_default();
                Line::new(Tone::Bad, "left ").plain(format!(
                    "{run}, which verifies under neither key: {}",
                    flaw.fault
                ))
            });
            faults.chain([Line::new(
                Tone::Strong,
                format!("Put {} under the new key.", counted(done.runs, "run")),
            )])
        })?;
        Ok(Exit::done_if(done.faults.is_empty()))
    }
}
