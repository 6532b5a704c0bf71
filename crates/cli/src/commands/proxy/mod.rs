//! `proxy`: the gate as an MCP server.

mod login;

use std::net::SocketAddr;

use clap::Args;
use stepgate_config::{AnyStore, Config, ConsolePlan, GatePlan, Stamps};
use stepgate_core::Digest;
use stepgate_proxy::{Access, News};
use tokio::net::TcpListener;

use super::flags::{Actor, address, listen};
use super::serve::{Console, DEFAULT_PORT};
use crate::context::Context;
use crate::exit::{Exit, Failure, Result};
use crate::notify::{Announcer, Notifier};
use crate::reload::Changes;
use crate::servers;
use crate::terminal::{self, Line, Signals, Tone};
use login::Login;
pub(super) use login::login_file;

const TOKEN_VARIABLE: &str = "STEPGATE_CALLER_TOKEN";

#[derive(Debug, Args)]
pub(super) struct Proxy {
    /// Serve streamable HTTP at this address or port, in place of stdio [default: 127.0.0.1:8750]
    #[arg(long, value_name = "ADDR", num_args = 0..=1, default_missing_value = "8750", value_parser = address)]
    http: Option<SocketAddr>,
    /// Ask for no bearer token, so that any process on this machine may call. Only on loopback
    #[arg(long, requires = "http")]
    no_token: bool,
    /// Serve the console too, at this address or port [default: 127.0.0.1:8740]
    #[arg(long, value_name = "ADDR", num_args = 0..=1, default_missing_value = DEFAULT_PORT, value_parser = address)]
    console: Option<SocketAddr>,
    /// Print a link that logs in to the console of the proxy that is running, and serve nothing
    #[arg(long, conflicts_with_all = ["http", "console"])]
    login: bool,
    #[command(flatten)]
    actor: Actor,
}

impl Proxy {
    pub(super) fn serves_one_host(&self) -> bool {
        self.http.is_none()
    }

    pub(super) async fn run(self, context: &Context) -> Result<Exit> {
        if self.login {
            return print_login(context);
        }
        let stamps = Stamps::of_config(&context.config_path());
        let config = context.config()?;
        let database = context.database(Some(&config))?;
        config.check_custody(&database)?;
        let (plan, notifier) = (config.gate(&database)?, Notifier::of(&config)?);
        let console = self.console.map(|_| config.console()).transpose()?;
        let mut signals = Signals::catch()?;
        let http = self.listen(&config).await?;
        let stdio_token = self.stdio_token(&config)?;

        let (announcer, telling) = Announcer::start(notifier);
        let store = context.database(Some(&config))?.open().await?;
        let console = self.open_console(console, &store, &announcer).await?;
        let link = console.as_ref().and_then(|console| console.login.as_ref());
        let _login = link.and_then(|link| offer_login(context, link));
        let builder = |plan: GatePlan<'_>| {
            let mut proxy = plan.proxy_over(store.clone()).requester(self.actor.name());
            if let Some(token) = stdio_token {
                proxy = proxy.stdio_token(token);
            }
            let listener = announcer.clone();
            proxy.on_news(move |news| report(&news, &listener))
        };
        let proxy = builder(plan).build()?;
        let mut changes = Changes::of(&config, &database, stamps);
        let serving_console = console
            .as_ref()
            .map(|it| it.start(changes.is_outdated()))
            .transpose()?;
        let reloading = async {
            loop {
                let taken_up = async {
                    let config = changes.next(|it| Ok(it.gate(&database).map(drop)?)).await?;
                    proxy.reload(builder(config.gate(&database)?)).await?;
                    if let Some(console) = &console {
                        console.reload(&config).await?;
                    }
                    Ok(config)
                };
                let taken_up = taken_up.await.inspect_err(|_| {
                    proxy.note_failed_reload();
                    console
                        .iter()
                        .for_each(|it| it.note_failed_reload(config.path()));
                });
                changes.report(&taken_up);
            }
        };
        let serving = async {
            match http {
                Some((listener, access)) => proxy.serve_http(listener, access).await,
                None => proxy.serve_stdio().await,
            }
        };
        tokio::select! {
            served = serving => served?,
            () = reloading => {}
            given_up = stop_on_request(&proxy, &mut signals) => return Err(given_up),
        }
        announcer.close();
        let _ = telling.await;
        if let Some((console, serving)) = console.zip(serving_console) {
            console.server.stop();
            serving.await.map_err(Failure::error)??;
        }
        Ok(Exit::Done)
    }

    /// The hash of the caller's token that the host has put in this process's environment.
    fn stdio_token(&self, config: &Config) -> Result<Option<Digest>> {
        let token = std::env::var(TOKEN_VARIABLE).unwrap_or_default();
        if token.is_empty() || !self.serves_one_host() {
            return Ok(None);
        }
        let given = Digest::of(token.trim().as_bytes());
        match config.callers().find(|(_, token)| *token == given) {
            Some(_) => Ok(Some(given)),
            None => Err(Failure::usage(format!(
                "{TOKEN_VARIABLE} does not hold the token of any caller in the config"
            ))
            .with_help("make one with `stepgate token NAME --role caller`")),
        }
    }

    /// Opens the console, if one was asked for. A host may start several proxies from one entry. Only
    /// the first gets the port, and its console serves them all.
    async fn open_console(
        &self,
        plan: Option<ConsolePlan<'_>>,
        store: &AnyStore,
        announcer: &Announcer,
    ) -> Result<Option<Console>> {
        let Some((address, plan)) = self.console.zip(plan) else {
            return Ok(None);
        };
        match listen(address).await {
            Ok(listener) => Console::open(
                listener,
                plan,
                store.clone(),
                &self.actor,
                announcer.clone(),
                false,
            )
            .await
            .map(Some),
            Err(error) if self.serves_one_host() => {
                terminal::warn(format!("going on without the console: {error}"));
                Ok(None)
            }
            Err(error) => Err(error),
        }
    }

    async fn listen(&self, config: &Config) -> Result<Option<(TcpListener, Access)>> {
        let Some(address) = self.http else {
            return Ok(None);
        };
        let (access, made) = match (self.no_token, config.proxy_access()) {
            (true, _) if !address.ip().is_loopback() => {
                return Err(Failure::usage("--no-token is only for a loopback address"));
            }
            (true, _) => (Access::anyone_on_this_machine(), None),
            (false, Err(error)) => return Err(error.into()),
            (false, Ok(Some(access))) => (access, None),
            (false, Ok(None)) => {
                let mut random = [0; 32];
                getrandom::fill(&mut random).map_err(Failure::error)?;
                let token = Digest::from_bytes(random).to_string();
                (Access::token(&token)?, Some(token))
            }
        };
        let access = access.with_hosts(config.allowed_hosts());
        let listener = listen(address).await?;
        if let Some(token) = made {
            terminal::remark(format!("Bearer token, until this process ends: {token}"));
        }
        if !address.ip().is_loopback() {
            terminal::warn(
                "this server uses plain HTTP, so the token is not encrypted: put TLS in front of it",
            );
        }
        let bound = listener.local_addr()?;
        terminal::remark(format!("Serving MCP at http://{bound}/mcp"));
        Ok(Some((listener, access)))
    }
}

/// Saves the login link. Failure is only a warning, so that a proxy in a read-only folder still works.
fn offer_login(context: &Context, link: &str) -> Option<Login> {
    let kept = Login::keep(&context.config_path(), link).ok();
    match kept {
        Some(_) => terminal::remark(format!(
            "To log in to the console, run `{}`",
            context.advice().command("proxy --login")
        )),
        None => terminal::warn(
            "no login link can be kept beside the config: make a token with `stepgate token NAME`",
        ),
    }
    kept
}

fn print_login(context: &Context) -> Result<Exit> {
    let link = Login::find(&context.config_path())?.ok_or_else(|| {
        Failure::error("no proxy of this config has a login link").with_help(
            "start one with `proxy --console`; if the config names operators, log in with a token",
        )
    })?;
    let text = || [Line::new(Tone::Plain, &link)];
    context.print(&serde_json::json!({"login": link}), text)?;
    Ok(Exit::Done)
}

/// Returns only if a second request to stop comes before the calls in flight are over.
async fn stop_on_request(proxy: &stepgate_proxy::Proxy, signals: &mut Signals) -> Failure {
    signals.next().await;
    proxy.stop();
    signals.next().await;
    Failure::error("stopped with calls in flight, whose outcomes are unknown")
}

fn report(news: &News<'_>, announcer: &Announcer) {
    match news {
        News::Waiting(asked) => announcer.announce(asked),
        News::Store(error) => terminal::warn(error),
        News::Server { server, error, .. } => terminal::warn(servers::trouble(server, error)),
        News::Refused {
            server, tool, why, ..
        } => servers::warn_of_refusal(server, tool, why),
        News::OtherInstructions(server) => terminal::warn(format!(
            "the instructions of the server `{}` are not as they were pinned, so hosts do not get them: read \
             them with `stepgate mcp pin`",
            server.name()
        )),
        News::RootWithheld { server, root, .. } => terminal::warn(format!(
            "the host's root {} is kept from the server `{server}`, since an agent could change its own rules \
             there. Move the config out of it; if the server cannot write, set `may_reach_config = true`",
            root.display()
        )),
        News::QuestionRefused { server, why, .. } => terminal::warn(format!(
            "a question of the server `{server}` was not passed on: {why}"
        )),
        _ => {}
    }
}
