//! From written configs to governed hosts: pinning the tools, and rewriting the hosts' files.

use std::path::{Path, PathBuf};

use futures_util::future::try_join_all;
use serde_json::{Value, json};
use stepgate_config::Config;

use super::host::{Host, Scope};
use super::naming::shortened;
use super::private::PrivateFile;
use super::proxy_entry::ProxyEntry;
use super::rewrite::rewrite;
use super::setup::Setup;
use crate::commands::pin::{Answer, Cause, Person, Silent, Survey, report, review};
use crate::context::Context;
use crate::display::counted;
use crate::display::next::{self, Advice};
use crate::exit::{Exit, Failure, Result};
use crate::terminal::{self, Line, Tone, prose};

pub(super) struct Handover<'a> {
    setups: &'a [Setup],
    main: &'a Path,
    context: &'a Context,
    /// The commands to suggest at the end.
    next: Vec<String>,
    /// It is `Done` while all goes well.
    exit: Exit,
}

/// The servers of one list that the proxy is ready to stand for, by their names in the host.
struct Ready<'a> {
    setup: &'a Setup,
    servers: Vec<String>,
    proxy: ProxyEntry,
}

impl<'a> Ready<'a> {
    fn new(setup: &'a Setup, servers: Vec<String>) -> Result<Self> {
        let proxy = setup.proxy_entry()?;
        Ok(Self {
            setup,
            servers,
            proxy,
        })
    }

    /// What the proxy's entry takes the place of.
    fn replaced(&self) -> String {
        if self.servers.is_empty() {
            "the entry whose program is gone".to_owned()
        } else {
            self.servers.join(", ")
        }
    }
}

impl<'a> Handover<'a> {
    pub(super) fn new(setups: &'a [Setup], main: &'a Path, context: &'a Context) -> Self {
        Self {
            setups,
            main,
            context,
            next: Vec::new(),
            exit: Exit::Done,
        }
    }

    /// With nobody to agree, no server is started and no host's file is touched.
    pub(super) fn leave_to_the_user(mut self) -> Result<()> {
        for setup in self.setups {
            if let Err(problem) = check(&setup.config) {
                terminal::warn(format!("`proxy` will not start: {problem}"));
            }
            terminal::tell([Line::new(Tone::Good, "Wrote ").plain(format!(
                "{}, and the servers' entries to {}, which git ignores.",
                shortened(&setup.config),
                shortened(&PrivateFile::path(&setup.config)),
            ))]);
            let servers = setup.plan.names().into_iter().map(str::to_owned);
            self.print_entry(&Ready::new(setup, servers.collect())?)?;
            self.next.push(self.command(&setup.config, "mcp pin"));
        }
        self.suggest_next();
        Ok(())
    }

    /// Asks `person`, or without one takes every suggestion.
    pub(super) async fn carry_out(mut self, mut person: Option<&mut Person>) -> Result<Exit> {
        let listing = try_join_all(self.setups.iter().map(survey));
        let listed = match &mut person {
            Some(person) => person.waits_for(listing).await,
            None => Some(listing.await),
        };
        let Some(listed) = listed else {
            return Ok(stopped());
        };
        let (mut surveys, silent): (Vec<_>, Vec<_>) = listed?.into_iter().unzip();
        let ready = self.setups.iter().zip(silent);
        let ready = ready.map(|(setup, silent)| self.set_aside(setup, silent));
        let ready = ready.collect::<Result<Vec<_>>>()?;
        terminal::tell([Line::default()]);
        if let Some(person) = &mut person {
            if review(&mut surveys, person).await? == Answer::Declined {
                return Ok(stopped());
            }
        } else {
            terminal::tell(report(&surveys));
        }

        let mut accepted = Vec::new();
        for (survey, ready) in surveys.iter().zip(ready) {
            match accept(survey, ready.setup) {
                Ok(()) if ready.servers.is_empty() && !ready.setup.plan.needs_repair() => {}
                Ok(()) => accepted.push(ready),
                Err(failure) => self.report(failure),
            }
        }
        if accepted.is_empty() || agrees_to_rewrite(&accepted, person).await {
            self.rewrite_all(&accepted)?;
        } else {
            for ready in &accepted {
                self.print_entry(ready)?;
            }
        }
        self.suggest_next();
        Ok(self.exit)
    }

    /// Reports the servers that did not answer. They stay in the host until a later `init` can move them.
    fn set_aside(&mut self, setup: &'a Setup, silent: Vec<Silent>) -> Result<Ready<'a>> {
        let mut servers = Vec::new();
        for (server, key) in setup.plan.servers.iter().zip(&setup.keys) {
            let Some(silent) = silent.iter().find(|it| it.server == *key) else {
                servers.push(server.name.clone());
                continue;
            };
            self.exit = Exit::Failed;
            let why = match &server.unfilled {
                Some(unfilled) => format!("its entry {unfilled}, and run `init --from` again"),
                None => silent.failure.to_string(),
            };
            terminal::warn(format!(
                "`{}` stays in {} for now, ungoverned: {why}",
                server.name,
                setup.plan.list.title(),
            ));
            match silent.cause {
                Cause::BadTable => setup.withdraw(key)?,
                Cause::NeedsLogin => {
                    let login = self.command(&setup.config, &format!("mcp login {key}"));
                    self.next.push(login);
                }
                Cause::Down => {}
            }
        }
        if !silent.is_empty() {
            let file = setup.plan.list.file.to_string_lossy();
            let again = format!(
                "init --from {}",
                shlex::try_quote(&file).unwrap_or_default()
            );
            self.next.push(self.context.advice().command(&again));
        }
        Ready::new(setup, servers)
    }

    fn rewrite_all(&mut self, accepted: &[Ready]) -> Result<()> {
        let mut done: Vec<Value> = Vec::new();
        for ready in accepted {
            let Ready {
                setup,
                servers,
                proxy,
            } = ready;
            let list = &setup.plan.list;
            match rewrite(list, proxy, servers) {
                Ok(backup) => {
                    terminal::tell([Line::new(Tone::Good, "Rewrote ")
                        .plain(list.title())
                        .faint(format!("  backup: {}", shortened(&backup.copy)))]);
                    done.push(json!({
                        "file": list.file,
                        "servers": servers,
                        "config": setup.config,
                        "backup": backup.copy,
                    }));
                }
                Err(failure) => {
                    self.report(failure);
                    if !self.context.json {
                        self.print_entry(ready)?;
                    }
                }
            }
        }
        if !done.is_empty() {
            let undo = self.context.advice().command("init --undo");
            let advice = format!("Restart the host. To go back, run `{undo}`.");
            terminal::tell([Line::new(Tone::Plain, advice)]);
        }
        self.context.print(&json!({"rewritten": done}), || None)?;
        Ok(())
    }

    fn print_entry(&self, ready: &Ready) -> Result<()> {
        let (list, servers) = (&ready.setup.plan.list, ready.replaced());
        let mut advice = format!("In {}, put this in place of {servers}:", list.title());
        if list.switches.has_allow_list() {
            advice = format!("Add `{}` to `mcp.allowed`. {advice}", ready.proxy.name);
        }
        terminal::tell([Line::new(Tone::Plain, advice)]);
        let snippet = ready.proxy.snippet(list);
        let text = if list.host == Host::Codex {
            toml::to_string(&snippet).map_err(Failure::error)?
        } else {
            format!("{snippet:#}")
        };
        self.context.print(&snippet, || prose(&text))?;
        Ok(())
    }

    fn report(&mut self, failure: Failure) {
        failure.report();
        self.exit = Exit::Failed;
    }

    fn suggest_next(&mut self) {
        for setup in self.setups {
            let shares = database_file(&setup.config) == database_file(self.main);
            let config = if shares { self.main } else { &setup.config };
            let watch = self.command(config, "approvals --watch");
            if !self.next.contains(&watch) {
                self.next.push(watch);
            }
        }
        terminal::tell(next::lines(&self.next));
    }

    /// A command that uses `config`.
    fn command(&self, config: &Path, rest: &str) -> String {
        let advice = self.context.advice();
        if self.context.config_path().canonicalize().ok() == config.canonicalize().ok() {
            return advice.command(rest);
        }
        // Keep only the program's name: the advice may name another config.
        let words = shlex::split(advice.program()).unwrap_or_default();
        let program = words.first().map_or("stepgate", String::as_str);
        Advice::new([program, "-c", &config.to_string_lossy()]).command(rest)
    }
}

fn database_file(config: &Path) -> Option<PathBuf> {
    let database = Config::load(config).ok()?.database().ok()?;
    database.file().map(Path::to_owned)
}

async fn survey(setup: &Setup) -> Result<(Survey, Vec<Silent>)> {
    let config = Config::load(&setup.config)?;
    let database = config.database()?;
    Survey::take(&setup.config, config, &database, &setup.keys).await
}

fn accept(survey: &Survey, setup: &Setup) -> Result<()> {
    let added = survey.accept()?;
    if added > 0 {
        let (tools, config) = (counted(added, "tool"), shortened(&setup.config));
        terminal::tell([Line::new(Tone::Good, "Added ").plain(format!("{tools} to {config}."))]);
    }
    check(&setup.config).map_err(|problem| {
        Failure::error(format!("`proxy` would not start: {problem}"))
            .with_help("the host's file is untouched: correct that, and run `init --from` again")
    })
}

/// The checks that a proxy makes before it starts any server.
fn check(config: &Path) -> Result<()> {
    let config = Config::load(config)?;
    config.check_custody(&config.database()?)?;
    config.policy()?;
    Ok(())
}

async fn agrees_to_rewrite(accepted: &[Ready<'_>], person: Option<&mut Person>) -> bool {
    for ready in accepted {
        let (list, servers) = (&ready.setup.plan.list, ready.replaced());
        let change = format!(": `{}` in place of {servers}", ready.proxy.name);
        terminal::tell([Line::new(Tone::Strong, list.title()).plain(change)]);
        if matches!(list.scope, Scope::Project(_)) {
            terminal::remark("  That entry has paths of this machine, so do not commit it.");
        }
    }
    match person {
        Some(person) => person.agrees("Rewrite, and keep a backup?").await,
        None => true,
    }
}

fn stopped() -> Exit {
    terminal::remark(
        "Nothing was pinned, and no host's file was touched. `init --from` goes on from here.",
    );
    Exit::Failed
}
