//! `hook trust`: letting a project's config govern the hooks of that project.

use clap::Args;
use stepgate_config::{Config, TrustedConfigs};

use crate::context::Context;
use crate::display::Fields;
use crate::exit::{Exit, Failure, Result};
use crate::terminal::{self, Line, Tone};

#[derive(Debug, Args)]
pub(crate) struct Trust {
    /// Stop trusting it
    #[arg(long)]
    revoke: bool,
}

impl Trust {
    pub(super) fn run(self, context: &Context) -> Result<Exit> {
        crate::commands::decide::refuse_tools()?;
        let (path, trusted) = (
            context.config_path_here(),
            TrustedConfigs::within(&super::state_folder()?),
        );
        if self.revoke {
            let state = if trusted.remove(path)? {
                "is no longer"
            } else {
                "was not"
            };
            terminal::remark(format!("{} {state} trusted.", path.display()));
            return Ok(Exit::Done);
        }
        if !path.exists() {
            let missing = Failure::usage(format!("there is no config at {}", path.display()));
            return Err(missing.with_help("run this in the folder that holds the project's config"));
        }
        let config = Config::load(path)?;
        config.policy_for_callers()?;
        let rules = config.hook_rules()?;
        trusted.add(&config)?;

        let mut fields = Fields::default();
        let built_in = stepgate_hook::Rules::built_in()?;
        fields.each(
            "switches off",
            built_in
                .names()
                .filter(|name| rules.names().all(|it| it != *name)),
        );
        fields.each(
            "runs",
            config
                .checks_in_words()
                .map(|(name, what)| format!("{name}: {what}")),
        );
        for (what, value) in config.hook_allowances()? {
            fields.one(what, value);
        }
        let title = format!("Trusted {}, as it is now", path.display());
        terminal::print(fields.under(Line::new(Tone::Strong, title)))?;
        Ok(Exit::Done)
    }
}
