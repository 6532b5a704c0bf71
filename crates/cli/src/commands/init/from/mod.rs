//! `init --from`: finding hosts' servers, and writing configs for them.
//!
//! # What is carried over
//!
//! | In the host | Behind the proxy |
//! |---|---|
//! | The command or URL, with its variables and headers, and Codex's `env_vars`, `env_http_headers` and `bearer_token_env_var` | The same |
//! | `envFile` | Read whenever the proxy starts. `env` comes on top |
//! | A `${…}` that the host fills in, such as `${input:token}` | The proxy's entry has the host pass it on in a variable. Outside the host, as in `init` and `mcp pin`, Stepgate fills in environment variables itself, and otherwise names the variable to set |
//! | `cwd` | The same folder |
//! | No `cwd`, in a project's list | The project's folder |
//! | No `cwd`, in your own list | The folder that the host starts the proxy in. The config says `cwd = "${PWD}"` |
//! | No `cwd`, in the file of an unknown host | The folder of that file |
//! | Codex's `startup_timeout_sec` | The longest goes into the proxy's entry. The proxy itself gives a server 60 seconds |
//! | `timeout` or `tool_timeout_sec`, in the host's unit | The server's `timeout`, and the longest goes into the proxy's entry. With none, it is 30 minutes for Claude Code and 10 for Gemini CLI. For an unknown host, up to 3600 is seconds and more is milliseconds |
//! | `includeTools`, `excludeTools`, `enabled_tools`, `disabled_tools`, `disabledTools`, `tools`, Claude Code's `permissions.deny`, Gemini's `tools.exclude`, and a tool that is `false` in any of Zed's profiles | A tool that is switched off gets no entry, now or in a later `pin`. A name may hold `*` |
//! | Claude Code's `permissions.ask` | A rule that asks for each of those tools |
//! | `oauth` or `auth` | `[mcp.NAME.oauth]`. A client's secret stays in the private file |
//! | Resources and prompts | Passed on |
//! | `DISPLAY`, `DOCKER_HOST`, `HTTPS_PROXY` and the like | Those that are set during `init` go into `inherit_env`. Add any other variable that a server takes from your shell |

mod backup;
mod command_line;
mod dialect;
mod folder;
mod governed;
mod guards;
mod handover;
mod host;
mod list;
mod naming;
mod oauth;
mod place;
mod plan;
mod private;
mod proxy_entry;
mod rewrite;
mod server;
mod setup;
mod switches;
mod table;
mod undo;

use std::path::Path;

use crate::commands::pin::{Person, is_yes};
use crate::context::Context;
use crate::exit::{Exit, Failure, Result};
use crate::terminal;
use governed::Governed;
use handover::Handover;
use host::HostFile;
use list::ServerList;
use place::Main;
use plan::Plan;
use setup::Setup;
pub(super) use undo::undo;

pub(super) struct FromHosts<'a> {
    /// The one file to read, in place of all that can be found.
    pub(super) file: Option<&'a Path>,
    pub(super) for_user: bool,
    pub(super) accepts_all: bool,
}

/// What the hosts' files hold.
struct Found {
    plans: Vec<Plan>,
    /// It is `Failed` if a file could not be read.
    exit: Exit,
}

impl FromHosts<'_> {
    pub(super) async fn run(self, context: &Context) -> Result<Exit> {
        let Found { mut plans, exit } = self.find()?;
        let governed = Governed::find(plans.iter().map(|it| &it.list), &std::env::current_dir()?);
        let main = Main::choose(
            self.for_user || self.file.is_none(),
            &plans,
            &governed,
            context,
        )?;
        let guarded = [main.guarded(), governed.files()].concat();
        let mut person = if self.accepts_all || context.json {
            None
        } else {
            Person::attached()?
        };
        let is_numbered = person.is_some() && plans.len() > 1;
        for (number, plan) in (1..).zip(&mut plans) {
            plan.guard(&guarded);
            plan.show(is_numbered.then_some(number));
        }
        if !plans.iter().any(Plan::has_work) {
            if plans.iter().any(Plan::has_proxy) {
                return Ok(exit);
            }
            return Err(Failure::usage("there is no server to put behind the proxy"));
        }
        if let Some(person) = &mut person
            && plans.iter().any(|plan| !plan.servers.is_empty())
        {
            let Some(chosen) = choose(plans, person).await else {
                terminal::remark("Nothing was written.");
                return Ok(Exit::Failed);
            };
            plans = chosen;
        }

        let mut setups = Vec::new();
        for plan in plans.into_iter().filter(Plan::has_work) {
            let place = main.place_for(&plan.list);
            setups.push(Setup::write(plan, &place)?);
        }
        let handover = Handover::new(&setups, main.path(), context);
        let handed_over = if person.is_some() || self.accepts_all {
            handover.carry_out(person.as_mut()).await?
        } else {
            handover.leave_to_the_user()?;
            Exit::Done
        };
        Ok(if exit == Exit::Done {
            handed_over
        } else {
            exit
        })
    }

    fn find(&self) -> Result<Found> {
        let found = HostFile::find_all(&std::env::current_dir()?);
        let Some(path) = self.file else {
            return plans_for_all(&found);
        };
        let file = HostFile::at(path).map_err(|error| Failure::bad_file(path, error))?;
        let lists = ServerList::all_in(&file)?;
        if lists.is_empty() {
            let why = "it has no `mcpServers`, `servers`, `context_servers` or `mcp_servers`";
            return Err(Failure::bad_file(path, why));
        }
        let of_host = found.iter().filter(|other| other.host == file.host);
        let neighbours = of_host.filter_map(|other| ServerList::all_in(other).ok());
        let neighbours: Vec<_> = neighbours.flatten().collect();
        Ok(Found {
            plans: Plan::for_each(lists, &neighbours),
            exit: Exit::Done,
        })
    }
}

fn plans_for_all(files: &[HostFile]) -> Result<Found> {
    let (mut lists, mut exit) = (Vec::new(), Exit::Done);
    for file in files {
        match ServerList::all_in(file) {
            Ok(more) => lists.extend(more),
            Err(failure) => {
                terminal::warn(format!("{} is left out: {failure}", file.host));
                exit = Exit::Failed;
            }
        }
    }
    if lists.is_empty() && exit == Exit::Done {
        return Err(Failure::usage("no host with MCP servers was found")
            .with_help("name its file, as in `init --from mcp.json`"));
    }
    let plans = Plan::for_each(lists, &[]);
    Ok(Found { plans, exit })
}

/// The plans that the person wants. No server is started before this, since a project's file may be a
/// stranger's.
async fn choose(plans: Vec<Plan>, person: &mut Person) -> Option<Vec<Plan>> {
    const QUESTION: &str = "Start these servers to read their tools?";
    if plans.len() == 1 {
        return person.agrees(QUESTION).await.then_some(plans);
    }
    loop {
        let question = format!("{QUESTION} [Enter for all, numbers for some, q]");
        let answer = person.ask(&question).await?;
        if is_yes(&answer) {
            return Some(plans);
        }
        let is_offered = |number: &usize| (1..=plans.len()).contains(number);
        let words = answer.split([' ', ',']).filter(|word| !word.is_empty());
        let numbers = words.map(|word| word.parse().ok().filter(is_offered));
        if let Some(numbers) = numbers.collect::<Option<Vec<_>>>() {
            let chosen = (1..).zip(plans).filter(|(at, _)| numbers.contains(at));
            return Some(chosen.map(|(_, plan)| plan).collect());
        }
    }
}
