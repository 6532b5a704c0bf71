//! `hook`: coding CLIs' own tools, through their hooks.

mod answer;
mod entries;
mod install;
mod status;
mod trust;

use std::fs::DirBuilder;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

use clap::Subcommand;
use stepgate_config::{Config, HookSetup, ProjectConfigs, TrustedConfigs};
use stepgate_hook::{Host, Rules, Variables};

use crate::context::Context;
use crate::exit::{Exit, Failure, Result};
use crate::{folders, terminal};

#[derive(Debug, Subcommand)]
pub(super) enum Hook {
    /// Add the hook to a coding CLI's settings
    Install(install::Place),
    /// Take the hook out of a coding CLI's settings
    Uninstall(install::Place),
    /// Say whether the hook is installed and fires, and what is left to do
    Status(status::Status),
    /// Let this folder's config loosen the rules and run its checks
    Trust(trust::Trust),
    /// Print the built-in coding rules
    Rules,
    /// Handle one hook event. Claude Code runs this for you
    Claude,
    /// Handle one hook event. Codex runs this for you
    Codex,
    /// Handle one hook event. Gemini CLI runs this for you
    Gemini,
}

impl Hook {
    pub(super) async fn run(self, context: &Context) -> Result<Exit> {
        match self {
            Self::Install(place) => place.install(context).await,
            Self::Uninstall(place) => place.uninstall(),
            Self::Status(status) => status.run(context).await,
            Self::Trust(trust) => trust.run(context),
            Self::Rules => Ok(terminal::print_verbatim(Rules::BUILT_IN).map(|_| Exit::Done)?),
            Self::Claude => answer::run(Host::Claude, context).await,
            Self::Codex => answer::run(Host::Codex, context).await,
            Self::Gemini => answer::run(Host::Gemini, context).await,
        }
    }
}

pub(super) fn variables() -> Variables {
    let text = |(name, value): (std::ffi::OsString, std::ffi::OsString)| {
        name.into_string().ok().zip(value.into_string().ok())
    };
    std::env::vars_os().filter_map(text).collect()
}

fn make_private_folder(folder: &Path) -> std::io::Result<()> {
    DirBuilder::new().recursive(true).mode(0o700).create(folder)
}

fn no_home() -> Failure {
    Failure::usage("HOME is not set, so there is no folder for the hook's files")
}

fn state_folder() -> Result<PathBuf> {
    folders::user_state().ok_or_else(no_home)
}

fn sessions_folder() -> Result<PathBuf> {
    Ok(state_folder()?.join("sessions"))
}

/// The configs for a session that began in `start`. One that is named is the only one.
fn setup(context: &Context, start: &Path, project: &Path) -> Result<HookSetup> {
    let setup = if context.names_a_config() {
        HookSetup::new(context.config()?, ProjectConfigs::default(), project)
    } else {
        let path = folders::user_config().ok_or_else(no_home)?;
        let users = if path.try_exists()? {
            Config::load(&path)?
        } else {
            make_private_folder(&path.with_file_name(""))?;
            Config::empty(&path)?
        };
        let mut places = TrustedConfigs::places(start, project);
        places.retain(|place| *place != path);
        let of_project = TrustedConfigs::within(&state_folder()?).find(&places)?;
        HookSetup::new(users, of_project, project)
    };
    let database = context.stated_database(setup.recorder())?;
    Ok(setup.on(database))
}
