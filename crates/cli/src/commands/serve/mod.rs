//! `serve`: the console, the API and webhooks.

mod console;
mod private;

use std::net::SocketAddr;

use clap::Args;
use serde_json::json;
use stepgate_config::{AnyStore, Config, Stamps};
use stepgate_core::store::RunQuery;
use stepgate_core::{Error, Fault, Reader};

use super::flags::{Actor, address, listen};
use crate::context::Context;
use crate::exit::{Exit, Failure, Result};
use crate::notify::{Announcer, Notifier};
use crate::reload::Changes;
use crate::terminal::{self, Signals};
pub(super) use console::Console;

pub(super) const DEFAULT_PORT: &str = "8740";

#[derive(Debug, Args)]
pub(super) struct Serve {
    /// The address or port to serve at. A port alone is one on loopback
    #[arg(long, value_name = "ADDR", default_value = DEFAULT_PORT, value_parser = address)]
    listen: SocketAddr,
    /// Print the API's OpenAPI document, and serve nothing
    #[arg(long)]
    openapi: bool,
    /// Answer only the program that started this, on a private socket, until it closes stdin
    #[arg(long, conflicts_with_all = ["listen", "openapi"])]
    private: bool,
    #[command(flatten)]
    actor: Actor,
}

impl Serve {
    pub(super) fn is_private(&self) -> bool {
        self.private
    }

    pub(super) async fn run(self, context: &Context) -> Result<Exit> {
        if self.openapi {
            terminal::print_json(&stepgate_server::openapi())?;
            return Ok(Exit::Done);
        }
        let stamps = Stamps::of_config(&context.config_path());
        // A broken config is always an error here, because the config says who may log in.
        let has_config = context.config_path().exists() || context.names_a_config();
        let config = if has_config {
            context.config()?
        } else {
            Config::empty(&context.config_path())?
        };
        // With no config, a person is shown the hooks' calls. A program keeps its own beside itself.
        let database = if self.private {
            context.stated_database(&config)?
        } else {
            context.database(Some(&config).filter(|_| has_config))?
        };
        config.check_custody(&database)?;
        let (announcer, _) = Announcer::start(Notifier::of(&config)?);
        if self.private {
            return private::serve(context, &config, database, announcer).await;
        }
        let plan = config.console()?;
        let mut signals = Signals::catch()?;
        let listener = listen(self.listen).await?;
        let store = database.clone().open().await?;
        check_audit_key(&config, &store).await?;
        let console = Console::open(listener, plan, store, &self.actor, announcer, true).await?;
        if context.json {
            terminal::print_json(&json!({"url": console.link, "login": console.login}))?;
        }
        let mut changes = Changes::of(&config, &database, stamps);
        let serving = console.start(changes.is_outdated())?;
        let reloading = async {
            loop {
                let taken_up = match changes.next(|it| Ok(it.console().map(drop)?)).await {
                    Ok(config) => console.reload(&config).await.map(|()| config),
                    failed => failed,
                };
                changes
                    .report(&taken_up.inspect_err(|_| console.note_failed_reload(config.path())));
            }
        };
        tokio::select! {
            served = serving => served.map_err(Failure::error)??,
            () = reloading => {}
            () = async { signals.next().await; console.server.stop(); signals.next().await } => {}
        }
        Ok(Exit::Done)
    }
}

/// Under the wrong key a server would take calls that no other process can verify.
async fn check_audit_key(config: &Config, store: &AnyStore) -> Result<()> {
    let mut reader = Reader::new(store.clone());
    if let Some(key) = config.audit_key()? {
        reader = reader.with_audit_key(key);
    }
    let newest = reader
        .runs(&RunQuery::default().newest_first().limit(5))
        .await?;
    for run in &newest {
        if !matches!(reader.verify(&run.id).await, Err(Error::Damaged(damage)) if damage.position == 1 && damage.fault == Fault::Altered)
        {
            return Ok(());
        }
    }
    if newest.is_empty() {
        return Ok(());
    }
    let help = "set `audit_key_env` to the database's key, or give the database this one with `stepgate rekey`";
    Err(
        Failure::usage("the database's newest runs were not written under this audit key")
            .with_help(help),
    )
}
