//! `hook status`: whether a host really runs the hook, and what is left for the person to do.

use std::path::{Path, PathBuf};
use std::time::SystemTime;

use clap::Args;
use serde::Serialize;
use serde_json::Value;
use stepgate_hook::{Host, Session, Setup, Variables, project_of};

use super::entries::{Entry, entries, hook_files};
use crate::context::Context;
use crate::display::{Fields, roughly};
use crate::document::read_value;
use crate::exit::{Exit, Failure, Result};
use crate::terminal::{Line, Tone};

#[derive(Debug, Args)]
pub(crate) struct Status {
    /// claude, codex or gemini
    host: Host,
}

impl Status {
    pub(super) async fn run(self, context: &Context) -> Result<Exit> {
        let report = Report::of(self.host, context).await?;
        context.print(&report, || [report.lines(), report.next_steps()].concat())?;
        Ok(Exit::done_if(report.problems.is_empty()))
    }
}

/// How the hook stands for a session in the current folder.
#[derive(Serialize)]
pub(super) struct Report {
    #[serde(skip)]
    host: Host,
    installed_in: Vec<PathBuf>,
    /// How long ago the host last ran the hook, if it has since that was installed.
    fired_seconds_ago: Option<u64>,
    config: Option<PathBuf>,
    /// The database or the server.
    gate: String,
    checks: Vec<String>,
    /// What keeps the hook from stopping a call.
    problems: Vec<String>,
    notice: Option<String>,
    #[serde(skip)]
    how_to_decide: String,
}

impl Report {
    pub(super) async fn of(host: Host, context: &Context) -> Result<Self> {
        let (here, variables) = (std::env::current_dir()?, super::variables());
        let (mut installed_in, mut problems, mut words) = (Vec::new(), Vec::new(), Vec::new());
        let (mut events, mut notice) = (Vec::new(), None);
        for file in hook_files(host, &here, &variables) {
            let settings = read_value(&file)?;
            problems
                .extend(switched_off(&settings).map(|how| format!("{} {how}.", file.display())));
            for entry in entries(host, &settings) {
                events.push(entry.event.to_owned());
                if entry.is_before_a_call(host) {
                    problems.extend(
                        fault_of(host, &entry).map(|it| format!("In {}, {it}.", file.display())),
                    );
                    problems.extend(distrust(host, &file, &entry, &here, &variables));
                    installed_in.push(file.clone());
                    // Anybody may have written a project's settings, so a config that they name is not read.
                    if file.parent() == host.home_folder(&variables).as_deref() {
                        words = entry.words;
                    } else if entry.words.len() > 3 && !context.names_a_config() {
                        notice = Some(format!(
                            "{} gives the hook options of its own. To check it with those, give them to this command too.",
                            file.display()
                        ));
                    }
                }
            }
        }
        if !host
            .events()
            .iter()
            .all(|(event, _)| events.iter().any(|it| it == event))
        {
            let how = if events.is_empty() {
                "is not installed"
            } else {
                "misses some of the host's events"
            };
            problems.push(format!(
                "The hook {how}. Run `stepgate hook install {}`.",
                host.name()
            ));
        }

        let context = &context.as_given_by(&words);
        let project = project_of(&here, &variables);
        super::make_private_folder(&super::sessions_folder()?)?;
        let setup = super::setup(context, &here, &project)?;
        let (settings, config) = (setup.settings()?, setup.config());
        let failed =
            |error: stepgate_core::BoxError| Failure::usage(stepgate_text::describe(&*error));
        let answers = async { setup.gateway(&settings.rules).await?.check().await };
        if let Err(error) = answers.await {
            problems.push(format!("Every call is denied: {}", failed(error)));
        }
        setup.verifier(&project, false).map_err(failed)?;
        let (gate, how_to_decide) = match setup.remote().and_then(|it| it.hook_url()) {
            Some(url) => (
                url.to_owned(),
                format!("A call that waits is decided in the console at {url}."),
            ),
            None => {
                let database = context.stated_database(setup.recorder())?;
                let watch = context
                    .advice_for_watching(&database)?
                    .command("approvals --watch");
                (
                    database.to_string(),
                    format!(
                        "To decide the calls that wait, keep this open in another terminal: {watch}"
                    ),
                )
            }
        };
        let installed_at = installed_in
            .iter()
            .filter_map(|it| it.metadata().ok()?.modified().ok())
            .min();
        let fired = Session::last_event(&super::sessions_folder()?, host);
        let fired = fired.filter(|fired| installed_at.is_some_and(|installed| installed <= *fired));
        let age = |at| {
            SystemTime::now()
                .duration_since(at)
                .unwrap_or_default()
                .as_secs()
        };
        Ok(Self {
            host,
            installed_in,
            fired_seconds_ago: fired.map(age),
            config: Some(config.path().to_owned()).filter(|path| path.exists()),
            gate,
            checks: config
                .checks_in_words()
                .map(|(name, _)| name.to_owned())
                .collect(),
            problems,
            notice: notice.or(settings.notice),
            how_to_decide,
        })
    }

    fn lines(&self) -> Vec<Line> {
        let mut fields = Fields::default();
        fields.each(
            "installed in",
            self.installed_in.iter().map(|it| it.display()),
        );
        let never = if self.installed_in.is_empty() {
            "never"
        } else {
            "not since its settings last changed"
        };
        let ago = |seconds| format!("{} ago", roughly(std::time::Duration::from_secs(seconds)));
        fields.one(
            "last fired",
            self.fired_seconds_ago.map_or(never.to_owned(), ago),
        );
        let config = self.config.as_ref().map(|it| it.display().to_string());
        fields.one(
            "config",
            config
                .as_deref()
                .unwrap_or("none, so the built-in rules apply"),
        );
        fields.one("gate", &self.gate);
        fields.each("checks", &self.checks);
        fields.under(Line::new(Tone::Strong, self.host))
    }

    pub(super) fn next_steps(&self) -> Vec<Line> {
        let problems = self.problems.iter().chain(&self.notice);
        let mut lines = Vec::from_iter(problems.map(|it| Line::new(Tone::Attention, it)));
        if self.fired_seconds_ago.is_none() && !self.installed_in.is_empty() {
            let (host, name) = (self.host, self.host.name());
            let advice = format!(
                "Restart {host}. `stepgate hook status {name}` then says whether the hook fires."
            );
            lines.push(Line::new(Tone::Plain, advice));
        }
        lines.push(Line::new(Tone::Plain, &self.how_to_decide));
        lines
    }
}

fn switched_off(settings: &Value) -> Option<&'static str> {
    let mut disabled = settings["hooksConfig"]["disabled"]
        .as_array()
        .into_iter()
        .flatten();
    if settings["disableAllHooks"] == true {
        Some("switches all hooks off. Remove its `disableAllHooks`")
    } else if settings["hooksConfig"]["enabled"] == false {
        Some("switches all hooks off. Remove its `hooksConfig.enabled`")
    } else if disabled.any(|name| name.as_str().is_some_and(|it| it.contains("stepgate"))) {
        Some("switches the hook off. Take it out of `hooksConfig.disabled`")
    } else {
        None
    }
}

fn fault_of(host: Host, entry: &Entry<'_>) -> Option<String> {
    let program = entry
        .words
        .first()
        .map(Path::new)
        .filter(|it| it.is_absolute());
    let fails_closed = entry.value["command"]
        .as_str()
        .is_some_and(|it| it.contains("exit 2"));
    let fault = if let Some(program) = program.filter(|program| !program.exists()) {
        format!("the hook runs {}, which is gone", program.display())
    } else if let Some(matcher) = entry.matcher {
        format!("the hook sees only the tools `{matcher}`")
    } else if entry.value["async"] == true {
        "the host does not wait for the hook".to_owned()
    } else if !fails_closed && (host == Host::Gemini || entry.value["onFailure"] != "block") {
        "a call runs if the hook fails".to_owned()
    } else {
        return None;
    };
    Some(format!(
        "{fault}. Run `stepgate hook install {}`",
        host.name()
    ))
}

/// Codex skips a hook, and Gemini CLI all hooks of a folder, in silence until the person has trusted it.
fn distrust(
    host: Host,
    file: &Path,
    entry: &Entry<'_>,
    here: &Path,
    variables: &Variables,
) -> Option<String> {
    let own = |name| read_value(&host.home_folder(variables)?.join(name)).ok();
    match host {
        Host::Claude => None,
        Host::Codex => {
            let config = own("config.toml").unwrap_or_default();
            let key = format!(
                "{}:pre_tool_use:{}:{}",
                file.display(),
                entry.group,
                entry.index
            );
            let state = &config["hooks"]["state"][key];
            if config["features"]["hooks"] == false || config["features"]["codex_hooks"] == false {
                return Some(
                    "Codex's config.toml switches all hooks off. Remove that from its [features]."
                        .to_owned(),
                );
            }
            (state["trusted_hash"].is_null() || state["enabled"] == false).then(|| {
                "Codex skips the hook until you trust it. Start Codex, type /hooks, and trust each of Stepgate's entries.".to_owned()
            })
        }
        Host::Gemini => {
            let is_off = own("settings.json")
                .is_some_and(|it| it["security"]["folderTrust"]["enabled"] == false);
            let folders = own("trustedFolders.json").unwrap_or_default();
            let covering = folders
                .as_object()
                .into_iter()
                .flatten()
                .filter(|(folder, trust)| {
                    let parent = Path::new(folder)
                        .parent()
                        .filter(|_| *trust == "TRUST_PARENT");
                    here.starts_with(parent.unwrap_or(Path::new(folder)))
                });
            let nearest = covering.max_by_key(|(folder, _)| folder.len());
            let is_trusted = is_off || nearest.is_some_and(|(_, trust)| trust != "DO_NOT_TRUST");
            (!is_trusted).then(|| {
                "Gemini CLI runs no hooks in a folder that you have not trusted, such as this one. Trust it when Gemini CLI asks, or with /permissions.".to_owned()
            })
        }
    }
}
