//! A server that is listening, under whichever config is the latest.

use std::cell::{Cell, RefCell};
use std::io;
use std::path::Path;

use stepgate_calls::News;
use stepgate_config::{AnyStore, Config, ConsolePlan};
use stepgate_core::Digest;
use stepgate_server::{Identity, Reloading, Role, ServerBuilder, Token};
use tokio::net::TcpListener;
use tokio::task::JoinHandle;

use crate::commands::flags::Actor;
use crate::exit::Result;
use crate::notify::Announcer;
use crate::terminal;

pub(in crate::commands) struct Console {
    pub(in crate::commands) server: Reloading,
    pub(in crate::commands) link: String,
    pub(in crate::commands) login: Option<String>,
    listener: Cell<Option<TcpListener>>,
    parts: Parts,
}

/// What a server is made of beside its config.
struct Parts {
    store: AnyStore,
    own_url: String,
    announcer: Announcer,
    /// Whom the printed link logs in, until the config gives somebody a login.
    owner: RefCell<Option<(Identity, Digest)>>,
}

impl Parts {
    fn with(&self, plan: ConsolePlan<'_>) -> Result<ServerBuilder> {
        let owner = self.owner.borrow().clone().filter(|_| !plan.has_logins());
        let announcer = self.announcer.clone();
        let server = plan.over(
            self.store.clone(),
            self.own_url.clone(),
            move |news| match news {
                News::Waiting(asked) => announcer.announce(asked),
                News::Store(error) => terminal::warn(error),
            },
        );
        let server = server?.on_trouble(terminal::warn);
        Ok(match owner {
            Some((identity, digest)) => server.operator(identity, digest),
            None => server,
        })
    }
}

impl Console {
    /// Builds the server. If the config gives no person a login, `actor` gets a link.
    pub(in crate::commands) async fn open(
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
        let token = (!plan.has_logins()).then(Token::generate).transpose()?;
        let owner = token
            .as_ref()
            .map(|token| (Identity::new(actor.name(), Role::Admin), token.digest()))
            .into();
        let parts = Parts {
            store,
            own_url,
            announcer,
            owner,
        };
        let server = parts.with(plan)?.build().await?;
        let link = server.link(address);
        let login = token.map(|token| server.login_link(address, &token));
        if !address.ip().is_loopback() {
            terminal::warn(
                "this server uses plain HTTP, so tokens are not encrypted: put TLS in front of it",
            );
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
            server: Reloading::new(server),
            link,
            login,
            listener: Some(listener).into(),
            parts,
        })
    }

    /// Serves until it is stopped.
    pub(in crate::commands) fn start(
        &self,
        is_outdated: impl Fn() -> bool + Clone + Send + Sync + 'static,
    ) -> io::Result<JoinHandle<io::Result<()>>> {
        let (server, listener) = (
            self.server.clone(),
            self.listener.take().ok_or(io::ErrorKind::AddrInUse)?,
        );
        Ok(tokio::spawn(async move {
            server.serve(listener, is_outdated).await
        }))
    }

    pub(in crate::commands) async fn reload(&self, config: &Config) -> Result<()> {
        let plan = config.console()?;
        let has_logins = plan.has_logins();
        self.server.replace(self.parts.with(plan)?).await?;
        self.parts.owner.borrow_mut().take_if(|_| has_logins);
        Ok(())
    }

    /// The config at `path` cannot be used. A token that has been taken out of it ends all the same.
    pub(in crate::commands) fn note_failed_reload(&self, path: &Path) {
        let text = std::fs::read(path)
            .ok()
            .map(|bytes| String::from_utf8_lossy(&bytes).to_lowercase());
        let owner = self
            .parts
            .owner
            .borrow()
            .as_ref()
            .map(|(_, digest)| *digest);
        self.server.note_failed_reload(|digest| {
            let has_it = |line: &str| {
                !line.trim_start().starts_with('#') && line.contains(&digest.to_string())
            };
            owner == Some(*digest) || text.as_ref().is_none_or(|text| text.lines().any(has_it))
        });
    }
}
