//! `mcp`: the commands about the config's servers.

pub(super) mod configs;
pub(super) mod login;

use clap::Subcommand;

use super::pin::Pin;
use crate::context::Context;
use crate::exit::{Exit, Result};
use login::{Login, Logout};

#[derive(Debug, Subcommand)]
pub(super) enum Mcp {
    /// Record each server's tools in stepgate.lock, and show what has changed since the last time
    ///
    /// A tool that is not as it was pinned is refused. Read the changes: a description is an
    /// instruction to your model.
    Pin(Pin),
    /// Sign in to a server that uses OAuth
    ///
    /// This opens the server's page in your browser. The tokens go into a private folder beside the
    /// config, and are renewed without you. A proxy that is running uses them at once.
    Login(Login),
    /// Sign out of a server: revoke its tokens, and delete them
    Logout(Logout),
}

impl Mcp {
    pub(super) async fn run(self, context: &Context) -> Result<Exit> {
        match self {
            Self::Pin(command) => command.run(context).await,
            Self::Login(command) => command.run(context).await,
            Self::Logout(command) => command.run(context).await,
        }
    }
}
