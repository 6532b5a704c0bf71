//! `serve`: the console, the API and webhooks.

mod private;

use std::net::SocketAddr;

use clap::Args;
use serde_json::json;
use stepgate_calls::News;
use stepgate_config::{AnyStore, Config, ConsolePlan};
use stepgate_server::{Identity, Role, Server, Token};
use tokio::net::TcpListener;

use super::flags::{Actor, address, listen};
use crate::context::Context;
use crate::exit::{Exit, Result};
use crate::notify::{Announcer, Notifier};
use crate::terminal::{self, Signals};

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
        let console = Console::open(
            listener,
            plan,
            database.open().await?,
            &self.actor,
            announcer,
            true,
        )
        .await?;
        if context.json {
            terminal::print_json(&json!({"url": console.link, "login": console.login}))?;
        }
        let server = console.server.clone();
        tokio::select! {
            served = console.serve() => served?,
            () = async { signals.next().await; server.stop(); signals.next().await } => {}
        }
        Ok(Exit::Done)
    }
}

/// A server that is listening.
pub(super) struct Console {
    pub(super) server: Server,
    listener: TcpListener,
    link: String,
    pub(super) login: Option<String>,
}

impl Console {
    /// Builds the server. If the config has no token for a person, `actor` gets a login link.
    pub(super) async fn open(
        listener: TcpListener,
        plan: ConsolePlan<'_>,
        store: AnyStore,
        actor: &Actor,
        announcer: Announcer,
        prints_login: bool,
    ) -> Result<Self> {
        let address = listener.local_addr()?;
        let own_url = if address.ip().is_unspecified() {
            format!("http://localhost:{}", address.port())
        } else {
            format!("http://{address}")
        };
        let token = (!plan.has_tokens()).then(Token::generate).transpose()?;
        let server = plan.over(store, own_url, move |news| match news {
            News::Waiting(asked) => announcer.announce(asked),
            News::Store(error) => terminal::warn(error),
        });
        let mut server = server?.on_trouble(terminal::warn);
        if let Some(token) = &token {
            server = server.operator(Identity::new(actor.name(), Role::Admin), token.digest());
        }
        let server = server.build().await?;
        let link = server.link(address);
        let login = token.map(|token| server.login_link(address, &token));
        if !address.ip().is_loopback() {
            terminal::warn("this speaks plain HTTP, tokens included: put TLS in front of it");
        }
        if let Some(login) = login.as_ref().filter(|_| prints_login) {
            terminal::remark(format!(
                "Log in as {}, until this process ends: {login}",
                actor.name()
            ));
            terminal::remark(
                "`stepgate token NAME` gives each operator a lasting token of their own.",
            );
        }
        terminal::remark(format!(
            "Serving the console at {link} (listening on {address})"
        ));
        Ok(Self {
            server,
            listener,
            link,
            login,
        })
    }

    pub(super) async fn serve(self) -> Result<()> {
        Ok(self.server.serve(self.listener).await?)
    }
}
