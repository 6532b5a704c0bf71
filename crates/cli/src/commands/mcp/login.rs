//! `mcp login` and `mcp logout`.

use std::future::pending;
use std::net::Ipv4Addr;
use std::process::{Command, Stdio};
use std::time::Duration;

use axum::Router;
use axum::extract::State;
use axum::http::{StatusCode, Uri};
use axum::routing::get;
use clap::Args;
use serde_json::json;
use stepgate_config::Config;
use stepgate_mcp::{Lock, Server, SignIn, SignedOut};
use tokio::net::TcpListener;
use tokio::sync::{mpsc, oneshot};

use super::configs;
use crate::commands::flags::listen;
use crate::context::Context;
use crate::display::{counted, next};
use crate::exit::{Exit, Failure, Result};
use crate::servers::trouble;
use crate::terminal::{self, Keyboard, Line, Signals, Tone};

const PATIENCE: Duration = Duration::from_secs(600);
const CALLBACK: &str = "/callback";

#[derive(Debug, Args)]
pub(in crate::commands) struct Login {
    /// The server, as the config names it
    server: String,
    /// Only print the page's address. Open it anywhere, and paste back the address that it leads to
    #[arg(long)]
    no_browser: bool,
}

#[derive(Debug, Args)]
pub(in crate::commands) struct Logout {
    /// The server, as the config names it
    server: String,
}

impl Login {
    pub(super) async fn run(self, context: &Context) -> Result<Exit> {
        let config = configs::of_server(&self.server, context)?;
        let server = server_of(&self.server, &config, context)?;
        let listed = async {
            sign_in(&server, &config, !self.no_browser, &mut Signals::catch()?).await?;
            let listed = server.definitions().await;
            listed.map_err(|error| Failure::error(trouble(&server, &error)))
        };
        let listed = listed.await;
        server.close().await;
        let (name, tools) = (&self.server, listed?);
        let text = format!("to {name}, which has {}.", counted(tools.len(), "tool"));
        let json = json!({"server": name, "tools": tools.len()});
        context.print(&json, || [Line::new(Tone::Good, "Signed in ").plain(&text)])?;
        if !tools.iter().any(|tool| config.has_entry(name, tool.name())) {
            let pin = context.advice().command(&format!("mcp pin {name}"));
            terminal::tell(next::lines(&[pin]));
        }
        Ok(Exit::Done)
    }
}

impl Logout {
    pub(super) async fn run(self, context: &Context) -> Result<Exit> {
        let config = configs::of_server(&self.server, context)?;
        let server = server_of(&self.server, &config, context)?;
        let signed_out = server.sign_out().await;
        let signed_out = signed_out.map_err(|error| Failure::error(trouble(&server, &error)))?;
        let name = &self.server;
        let text = match &signed_out {
            SignedOut::NotSignedIn => format!("You are not signed in to {name}."),
            SignedOut::Revoked => format!("Signed out of {name}, which has revoked the tokens."),
            SignedOut::Forgotten(why) => format!(
                "Deleted the tokens of {name}. They were not revoked: {why}. To be sure, remove Stepgate \
                 in your account's settings there."
            ),
        };
        let json = json!({"server": name, "revoked": matches!(signed_out, SignedOut::Revoked)});
        context.print(&json, || [Line::new(Tone::Plain, &text)])?;
        Ok(Exit::Done)
    }
}

fn server_of(name: &str, config: &Config, context: &Context) -> Result<Server> {
    let bridge = config.bridge(name, &Lock::default(), &context.database(Some(config))?)?;
    Ok(bridge.server().clone())
}

/// Has the person sign in to `server` in a browser, and saves the tokens.
pub(in crate::commands) async fn sign_in(
    server: &Server,
    config: &Config,
    opens_browser: bool,
    signals: &mut Signals,
) -> Result<()> {
    let failed = |error| Failure::error(trouble(server, &error));
    let port = config.login_port(server.name());
    let listener = listen((Ipv4Addr::LOCALHOST, port.unwrap_or(0)).into()).await?;
    // This is the form under which hosts have people register a client.
    let origin = match port {
        Some(port) => format!("http://localhost:{port}"),
        None => format!("http://{}", listener.local_addr()?),
    };
    let redirect = format!("{origin}{CALLBACK}");
    let begun = tokio::select! {
        begun = server.sign_in(&redirect) => begun.map_err(failed)?,
        () = signals.next() => return Err(given_up()),
    };
    let Some(begun) = begun else {
        return Ok(());
    };
    terminal::remark(format!("To sign in to {}, open this page:", server.name()));
    terminal::tell([Line::new(Tone::Command, begun.page())]);
    if opens_browser {
        open_in_browser(begun.page());
    }

    let mut visits = Visits::on(listener);
    let (url, page) = tokio::select! {
        (url, page) = visits.ending(&begun, &origin) => (url, Some(page)),
        pasted = pasted(&begun, signals) => (pasted.ok_or_else(given_up)?, None),
        () = tokio::time::sleep(PATIENCE) => return Err(Failure::error("nobody signed in within 10 minutes")),
    };
    let finished = begun.finish(&url).await;
    if let Some(page) = page {
        let _ = page.send(match finished {
            Ok(()) => "You are signed in, and can close this page.\n",
            Err(_) => "The sign-in did not succeed. The terminal says why.\n",
        });
    }
    visits.close().await;
    finished.map_err(failed)
}

fn given_up() -> Failure {
    Failure::error("the sign-in was given up")
}

/// The page has been printed, so nothing is lost if this fails.
fn open_in_browser(page: &str) {
    let usual = if cfg!(target_os = "macos") {
        "open"
    } else {
        "xdg-open"
    };
    let own = std::env::var_os("BROWSER").filter(|program| !program.is_empty());
    let mut command = Command::new(own.unwrap_or(usual.into()));
    let quiet = command
        .stdin(Stdio::null())
        .stdout(Stdio::null())
        .stderr(Stdio::null());
    drop(quiet.arg(page).spawn());
}

/// The address that a browser on another machine was sent to. There is none if the person gives up.
async fn pasted(begun: &SignIn, signals: &mut Signals) -> Option<String> {
    let Some(mut keyboard) = Keyboard::attached() else {
        signals.next().await;
        return None;
    };
    let prompt = "If that ends on a page that cannot be loaded, paste its address here › ";
    loop {
        let url = keyboard
            .ask(&Line::new(Tone::Faint, prompt), signals)
            .await?;
        if begun.is_ended_by(&url) {
            return Some(url);
        }
    }
}

/// A request's target, and where to send the text of its page.
type Visit = (Uri, oneshot::Sender<&'static str>);

/// The requests that reach the callback.
struct Visits {
    visits: mpsc::Receiver<Visit>,
    stop: oneshot::Sender<()>,
    serving: tokio::task::JoinHandle<()>,
}

impl Visits {
    fn on(listener: TcpListener) -> Self {
        let ((sender, visits), (stop, stopped)) = (mpsc::channel(1), oneshot::channel());
        let routes = Router::new().route(CALLBACK, get(visit)).with_state(sender);
        let stopped = async { drop(stopped.await) };
        Self {
            visits,
            stop,
            serving: tokio::spawn(stepgate_listen::serve_routes(listener, routes, stopped)),
        }
    }

    /// The visit that ends `begun`. Any page can send a browser here, so others are turned away.
    async fn ending(
        &mut self,
        begun: &SignIn,
        origin: &str,
    ) -> (String, oneshot::Sender<&'static str>) {
        while let Some((target, page)) = self.visits.recv().await {
            let url = format!("{origin}{target}");
            if begun.is_ended_by(&url) {
                return (url, page);
            }
        }
        pending().await
    }

    async fn close(self) {
        drop((self.visits, self.stop));
        let _ = self.serving.await;
    }
}

async fn visit(
    State(visits): State<mpsc::Sender<Visit>>,
    target: Uri,
) -> (StatusCode, &'static str) {
    let (page, text) = oneshot::channel();
    let _ = visits.send((target, page)).await;
    match text.await {
        Ok(text) => (StatusCode::OK, text),
        Err(_) => (
            StatusCode::BAD_REQUEST,
            "This is not the sign-in that Stepgate waits for.\n",
        ),
    }
}
