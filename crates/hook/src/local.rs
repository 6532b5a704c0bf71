//! Which calls send nothing to an address in their arguments. The flow rule leaves those alone.

use stepgate_http::client::is_loopback;
use url::Url;

use crate::host::Intent;
use crate::shell::{Command, is_among};

const PROGRAMS: &str = "cat cd cp cut diff echo find grep head jq ls mkdir mv printf pwd pytest rg rm sed sort tail \
    tee test touch tr true uniq wc";
const OF_GIT: &str =
    "add blame branch checkout commit config diff grep log restore show stash status switch tag";
/// The hosts' tools for plans, notes, questions and sub-agents.
const OF_HOSTS: &str = "Agent AskUserQuestion ExitPlanMode Task TaskCreate TaskUpdate TodoWrite update_plan write_todos";

pub(crate) fn sends_nothing(intent: &Intent, commands: &[Command]) -> bool {
    match intent {
        Intent::Shell { .. } => !commands.is_empty() && commands.iter().all(stays_local),
        Intent::Read { .. } | Intent::Write { .. } => true,
        // A search goes to the host's own service.
        Intent::Fetch { urls, .. } => urls.is_empty(),
        Intent::Other { name, .. } => is_among(name, OF_HOSTS),
        Intent::Mcp { .. } => false,
    }
}

fn stays_local(command: &Command) -> bool {
    let args = Vec::from_iter(command.args.iter().map(|word| word.text.as_str()));
    match (command.program.as_str(), args.as_slice()) {
        ("git", ["-C", _, verb, ..] | [verb, ..]) => is_among(verb, OF_GIT),
        ("cargo" | "go", [verb, ..]) => is_among(verb, "build check test vet"),
        // A package's name may look like a host, as `socket.io` does.
        ("npm" | "pnpm" | "yarn", [verb, rest @ ..]) => {
            is_among(verb, "add i install test") && rest.iter().all(|it| !it.contains(':'))
        }
        ("curl" | "wget", _) => args
            .iter()
            .all(|it| !it.contains(['.', '@']) && !it.contains("//") || is_this_machine(it)),
        (program, _) => is_among(program, PROGRAMS),
    }
}

fn is_this_machine(url: &str) -> bool {
    let scheme = if url.contains("://") { "" } else { "http://" };
    let url = Url::parse(&format!("{scheme}{url}"));
    url.is_ok_and(|url| is_loopback(&url) && url.username().is_empty() && !url.path().contains('@'))
}
