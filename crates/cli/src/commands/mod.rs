//! The command line: what each command is called, and where it leads.

mod approvals;
mod breaks;
mod calls;
mod check;
mod checkpoint;
mod conformance;
mod control;
mod copy;
mod debug;
mod decide;
mod diagnose;
mod drive;
mod events;
mod export;
mod flags;
mod forget;
mod hook;
mod import;
mod init;
mod mcp;
mod open_runs;
mod pin;
mod plan;
mod proxy;
mod prune;
mod recheck;
mod rekey;
mod remembered;
mod repeat;
mod report;
mod resume;
mod review;
mod run;
mod runs;
mod serve;
mod show;
mod survey;
mod test;
mod token;
mod verify;
mod worker;

use clap::builder::styling::{AnsiColor, Styles};
use clap::{CommandFactory, Parser, Subcommand};
use clap_complete::Shell;

use crate::context::Context;
use crate::exit::{Exit, Result};
use crate::terminal;

const STYLES: Styles = Styles::styled().literal(AnsiColor::Cyan.on_default());

/// The closing section of a help page, under a heading in clap's style.
macro_rules! examples {
    ($($line:literal),+ $(,)?) => {
        concat!("\x1b[1m\x1b[4mExamples:\x1b[0m", $("\n  ", $line),+)
    };
}

/// Stepgate checks each of an AI agent's tool calls, asks a person where your policy says so,
/// runs the call at most once, and records it.
#[derive(Debug, Parser)]
#[command(version, styles = STYLES, max_term_width = 100)]
#[command(after_help = concat!(
    examples!("stepgate init", "stepgate run \"Refund order A17\"", "stepgate approvals --watch"),
    "\n\nExit codes: 0 done, 1 failed, 2 bad usage or config, 3 waiting or paused, 4 run in use",
))]
pub(crate) struct Cli {
    #[command(subcommand)]
    command: Command,
    #[command(flatten)]
    context: Context,
}

#[derive(Debug, Subcommand)]
enum Command {
    /// Write a starter config, or with --from put your MCP servers behind the proxy
    ///
    /// The starter config uses a model from Ollama, at OLLAMA_HOST or on this machine. Without one, it checks whether
    /// ANTHROPIC_API_KEY or OPENAI_API_KEY is set.
    #[command(after_help = examples!("stepgate init", "stepgate -c support/stepgate.toml init", "stepgate init --from", "stepgate init --user --from mcp.json --yes", "stepgate init --undo"))]
    Init(init::Init),

    /// Validate the config and list the tools that it offers
    #[command(after_help = examples!("stepgate check", "stepgate check --json | jq '.tools[].name'", "stepgate -c next.toml check --against-open"))]
    Check(check::Check),

    /// Start a run
    ///
    /// On a terminal, approvals and questions are asked in place. Elsewhere the run is left
    /// waiting, the exit code is 3, and the next commands are printed.
    #[command(after_help = examples!(
        "stepgate run \"Refund order A17\"",
        "stepgate run --task-tools refund \"Refund order A17\"",
        "stepgate run --id ticket-482 --label team=support --json \"Refund order A17\"",
    ))]
    Run(run::Run),

    /// Continue a run that is waiting, paused or interrupted
    ///
    /// A run keeps the limits that it started with. To raise a limit, pass its flag or
    /// put a higher value in the config.
    #[command(after_help = examples!(
        "stepgate resume 3f2a",
        "stepgate resume 3f2a --max-cost 2.00",
        "stepgate resume --detach --reason model_unavailable",
    ))]
    Resume(resume::Resume),

    /// Work through queued runs, and continue each run once it is approved
    ///
    /// Several workers can share a database. On SIGTERM a worker finishes its calls and hands back its
    /// runs. A second signal abandons the calls. It logs to stderr, in JSON unless that is a terminal.
    #[command(after_help = examples!(
        "stepgate worker",
        "stepgate worker --until-idle",
        "stepgate worker --concurrency 64 --listen 0.0.0.0:8760",
    ))]
    Worker(worker::Work),

    /// Serve the console, the API under /api/v1, and webhooks
    ///
    /// It runs no tool and no model: start a `worker` beside it. If the config names no operator with
    /// a token, it prints a login link.
    #[command(after_help = examples!("stepgate serve", "stepgate serve --listen 9000", "stepgate serve --openapi > openapi.json"))]
    Serve(serve::Serve),

    /// Make a token for a person or a program, and print the config that accepts it
    #[command(after_help = examples!(
        "stepgate token finance >> stepgate.toml",
        "stepgate token acme-support --role viewer --label tenant=acme",
        "stepgate token --webhook",
    ))]
    Token(token::NewToken),

    /// List runs, newest first
    #[command(after_help = examples!(
        "stepgate runs --status waiting",
        "stepgate runs --label team=support --newer-than 1d --json",
    ))]
    Runs(runs::Runs),

    /// List calls, oldest first: who made each, who decided it, and what came of it
    #[command(after_help = examples!(
        "stepgate calls --conversation thread-1",
        "stepgate calls --tool refund --outcome denied --json",
        "stepgate calls --since 2026-05-01 --until 2026-05-31 --csv > may.csv",
    ))]
    Calls(calls::Calls),

    /// Show a run, its steps and what it needs next
    #[command(after_help = examples!("stepgate show 3f2a", "stepgate show 3f2a --json | jq .usage"))]
    Show(show::Show),

    /// Show a run's plan, and what its checks last found
    #[command(after_help = examples!("stepgate plan 3f2a", "stepgate plan 3f2a --format markdown > PLAN.md"))]
    Plan(plan::ShowPlan),
    /// Review a run: check its journal, and then have a model look for faults
    ///
    /// It writes nothing, and exits 1 if the run fails. The reviewers' requests may be billed; with no
    /// model they are skipped.
    #[command(after_help = examples!(
        "stepgate review 3f2a",
        "stepgate review 3f2a --model strong --json",
        "stepgate review 3f2a --bundle > bundle.json",
    ))]
    Review(review::Review),
    /// Print a run's journal
    #[command(after_help = examples!("stepgate events 3f2a --follow", "stepgate events 3f2a --json | jq .kind"))]
    Events(events::Events),

    /// Export the events of all runs, as JSON Lines or to OpenTelemetry
    ///
    /// It never writes to the database. With --cursor, each event is delivered once across clean
    /// stops, and at least once after a kill.
    #[command(subcommand, after_help = examples!(
        "stepgate export jsonl --cursor audit.cursor >> audit.jsonl",
        "stepgate export otel --follow --cursor otel.cursor",
    ))]
    Export(export::Export),

    /// List what waits for a person, oldest first
    #[command(after_help = examples!("stepgate approvals", "stepgate approvals --watch"))]
    Approvals(approvals::Approvals),

    /// Approve a request, as it is or with other arguments
    ///
    /// On a terminal it shows the request and asks. Elsewhere --hash must name the request that
    /// was read. Approving an unknown outcome runs the call once more.
    #[command(after_help = examples!(
        "stepgate approve 3f2a",
        "stepgate approve 3f2a --remember args.to --for 30d",
        "stepgate approve 3f2a --hash \"$HASH\" --args '{\"order_id\": \"A17\", \"amount\": 20}'",
    ))]
    Approve(decide::Approve),

    /// List the approvals that also allow later calls
    #[command(after_help = examples!("stepgate remembered", "stepgate remembered --json | jq '.[].run'"))]
    Remembered,

    /// Take back a remembered approval, so that such calls ask again
    #[command(after_help = examples!("stepgate revoke 3f2a", "stepgate revoke 3f2a --approval ap_2_0"))]
    Revoke(remembered::Revoke),

    /// Reject a request, which ends the run unless --continue is given
    #[command(after_help = examples!(
        "stepgate reject 3f2a",
        "stepgate reject 3f2a --continue --note \"Offer a voucher instead.\"",
    ))]
    Reject(decide::Reject),

    /// Record whether a call with an unknown outcome took effect
    #[command(after_help = examples!(
        "stepgate resolve 3f2a --happened --result '{\"receipt\": \"R-204\"}'",
        "stepgate resolve 3f2a --not-happened --note \"Nothing in the ledger.\"",
    ))]
    Resolve(decide::Resolve),

    /// Answer the agent's question
    #[command(after_help = examples!("stepgate reply 3f2a \"It is order A17.\""))]
    Reply(control::Reply),

    /// Leave a message for the agent's next step
    #[command(after_help = examples!("stepgate steer 3f2a \"Check the delivery date first.\""))]
    Steer(control::Message),

    /// Keep runs from starting anything until they are resumed
    #[command(after_help = examples!("stepgate pause 3f2a", "stepgate pause --label team=support"))]
    Pause(control::Control),

    /// End runs, even ones that another process is driving
    #[command(after_help = examples!("stepgate cancel 3f2a", "stepgate cancel --status waiting --older-than 7d --dry-run"))]
    Cancel(control::Control),

    /// Check that nobody has altered the record
    ///
    /// A hash chain cannot show that its end was cut off, or that its whole run was removed. A
    /// checkpoint that is kept somewhere else can.
    #[command(after_help = examples!(
        "stepgate verify",
        "stepgate verify --checkpoint /mnt/audit/monday.json",
        "stepgate verify --against /mnt/audit/monday.json",
    ))]
    Verify(verify::Verify),

    /// Remove old finished runs, leaving a record that they were pruned
    ///
    /// A run is kept if it is open, has an unknown outcome that nobody has settled or an approval that is
    /// still remembered, or is damaged.
    #[command(after_help = examples!(
        "stepgate prune --older-than 90d --dry-run",
        "stepgate prune --older-than 7d --label source=trial",
    ))]
    Prune(prune::Prune),

    /// Erase all that is recorded of one user, or under one label, for good
    ///
    /// The record still verifies, caps keep their totals, and a call's key still keeps it from running again. A run
    /// that is open, or has an unknown outcome, is listed and left, and the exit code is then 1.
    #[command(after_help = examples!("stepgate forget --user hank --dry-run", "stepgate forget --label tenant=acme"))]
    Forget(forget::Forget),

    /// Give the database an audit key, or change its key
    ///
    /// Stop every other process on the database first. If this is cut short, run it again.
    #[command(after_help = examples!("stepgate rekey --from-none", "stepgate rekey --from-env OLD_AUDIT_KEY"))]
    Rekey(rekey::Rekey),

    /// Move a SQLite database, waiting runs included, into an empty PostgreSQL schema
    ///
    /// The file can be read afterwards, and takes no more writes, so that no run goes on in both.
    #[command(after_help = examples!("stepgate copy --to postgres://stepgate@db.example/app?sslmode=verify-full"))]
    Copy(copy::CopyDatabase),

    /// Import conversations from another system, so that `recheck` can try a policy on them
    ///
    /// A file is JSON or JSON Lines, and its form is recognised. It may hold the messages of OpenAI,
    /// Anthropic, Gemini, Bedrock, the Vercel AI SDK, LangChain, Pydantic AI or the OpenAI Agents SDK.
    /// It may also hold OpenTelemetry GenAI spans, or be a session log of Claude Code, Codex or
    /// Gemini CLI. A conversation that was imported before is skipped.
    #[command(after_help = examples!(
        "stepgate import conversations.jsonl",
        "stepgate import may.json --at 2030-05-15T15:00:00Z --error-prefix Error: --label month=may",
        "stepgate import ~/.claude/projects/*/*.jsonl",
        "stepgate import acme/*.json --scope acme --context '{\"tenant\": \"acme\"}'",
    ))]
    Import(import::Import),

    /// Show which recorded calls the config's policy would answer differently
    ///
    /// It also says how often the policy would ask, and which labels and values would spare questions.
    /// It runs nothing and writes nothing. It exits 1 if any call differs, or none could be checked.
    #[command(after_help = examples!(
        "stepgate recheck",
        "stepgate -c stricter.toml --db stepgate.db recheck --newer-than 1d",
        "stepgate recheck --enforce-shadow --json | jq '.differences[].rule'",
    ))]
    Recheck(recheck::Recheck),

    /// Work with the config's MCP servers
    #[command(subcommand, after_help = examples!("stepgate mcp pin", "stepgate mcp pin fs --interactive", "stepgate mcp pin --dry-run", "stepgate mcp login github"))]
    Mcp(mcp::Mcp),

    /// Serve the config's tools over MCP, under its policy, to any host
    ///
    /// It governs only the calls that go through it. Decide what waits with `approvals --watch`.
    #[command(after_help = examples!("stepgate proxy", "stepgate proxy --http 8750", "stepgate proxy --console"))]
    Proxy(proxy::Proxy),

    /// Guard the shell and file tools of Claude Code, Codex or Gemini CLI, and check their work
    ///
    /// Ordinary commands run as usual. A command that would lose your work waits until you decide it with
    /// `approvals --watch`. This guards against mistakes, and is no sandbox.
    #[command(subcommand, after_help = examples!("stepgate hook install claude", "stepgate hook status codex", "stepgate hook rules", "stepgate hook trust"))]
    Hook(hook::Hook),

    /// Allow one repeat of a call that would otherwise be answered as a duplicate
    #[command(after_help = examples!("stepgate repeat 3f2a"))]
    Repeat(repeat::Repeat),

    /// Run scenario files, each in a temporary folder with a database of its own
    ///
    /// No model is called, unless you add --review. A tool runs only if the scenario says so. The config's checks do run.
    #[command(after_help = examples!(
        "stepgate test",
        "stepgate test --only approved --crash",
        "stepgate test --review --no-model",
        "stepgate test scenarios/approved.toml --crash-at \"after tool refund call_2_0\"",
    ))]
    Test(test::Test),

    /// Serve the debugger and the test kit as MCP tools, on stdin and stdout
    ///
    /// Its runs are in scratch stores, against mocks or a stored run's record. For a person, `run --break`
    /// does the same at a prompt.
    #[command(after_help = examples!("stepgate debug", "stepgate debug --live"))]
    Debug(debug::Debugging),

    /// Test that a model provider or a coding CLI works with Stepgate
    ///
    /// Without --live nothing leaves this machine: the adapter meets fake providers that misbehave,
    /// and the checks that would reach the real one are skipped. A skip never confirms production.
    #[command(after_help = examples!(
        "stepgate conformance mock",
        "stepgate conformance --live",
        "stepgate conformance local --live --json | jq .verdict",
    ))]
    Conformance(conformance::Grade),

    /// Print a completion script for a shell
    #[command(after_help = examples!(
        "source <(stepgate completions bash)",
        "stepgate completions fish > ~/.config/fish/completions/stepgate.fish",
    ))]
    Completions {
        /// The shell
        shell: Shell,
    },
}

impl Cli {
    /// Whether the command has no use for a second core.
    pub(crate) fn needs_one_thread(&self) -> bool {
        match &self.command {
            Command::Proxy(proxy) => proxy.serves_one_host(),
            Command::Serve(serve) => serve.is_private(),
            Command::Hook(_) | Command::Runs(_) | Command::Show(_) => true,
            _ => false,
        }
    }

    /// Whether a read of stdin may still be blocked when the command is done.
    pub(crate) fn leaves_a_read_open(&self) -> bool {
        matches!(&self.command, Command::Proxy(proxy) if proxy.serves_one_host())
    }

    pub(crate) async fn run(self) -> Result<Exit> {
        let context = &self.context;
        match self.command {
            Command::Init(command) => command.run(context).await,
            Command::Check(command) => command.run(context).await,
            Command::Run(command) => command.run(context).await,
            Command::Resume(command) => command.run(context).await,
            Command::Worker(command) => command.run(context).await,
            Command::Serve(command) => command.run(context).await,
            Command::Token(command) => command.run(context),
            Command::Copy(command) => command.run(context).await,
            Command::Runs(command) => command.run(context).await,
            Command::Calls(command) => command.run(context).await,
            Command::Show(command) => command.run(context).await,
            Command::Plan(command) => command.run(context).await,
            Command::Review(command) => command.run(context).await,
            Command::Events(command) => command.run(context).await,
            Command::Export(command) => command.run(context).await,
            Command::Approvals(command) => command.run(context).await,
            Command::Approve(command) => command.run(context).await,
            Command::Remembered => remembered::list(context).await,
            Command::Revoke(command) => command.run(context).await,
            Command::Reject(command) => command.run(context).await,
            Command::Resolve(command) => command.run(context).await,
            Command::Reply(command) => command.run(context).await,
            Command::Steer(command) => command.steer(context).await,
            Command::Pause(command) => command.pause(context).await,
            Command::Cancel(command) => command.cancel(context).await,
            Command::Verify(command) => command.run(context).await,
            Command::Prune(command) => command.run(context).await,
            Command::Forget(command) => command.run(context).await,
            Command::Rekey(command) => command.run(context).await,
            Command::Import(command) => command.run(context).await,
            Command::Recheck(command) => command.run(context).await,
            Command::Mcp(command) => command.run(context).await,
            Command::Proxy(command) => command.run(context).await,
            Command::Hook(command) => command.run(context).await,
            Command::Repeat(command) => command.run(context).await,
            Command::Debug(command) => command.run(context).await,
            Command::Test(command) => command.run(context).await,
            Command::Conformance(command) => command.run(context).await,
            Command::Completions { shell } => completions(shell),
        }
    }
}

fn completions(shell: Shell) -> Result<Exit> {
    // Into memory first, since the generator panics when it cannot write.
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Cli::command(), "stepgate", &mut script);
    terminal::print_verbatim(&String::from_utf8_lossy(&script))?;
    Ok(Exit::Done)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_command_has_examples_and_each_of_them_parses() {
        let cli = Cli::command();
        cli.clone().debug_assert();
        for command in cli.get_subcommands().chain([&cli]) {
            let help = command.get_after_help().unwrap().to_string();
            let examples: Vec<_> = help
                .lines()
                .filter(|line| line.starts_with("  stepgate"))
                .collect();
            assert!(!examples.is_empty(), "{}", command.get_name());
            for example in examples {
                let words = example.split(['|', '>']).next().unwrap();
                let words = shlex::split(&words.replace("$HASH", &"0".repeat(64))).unwrap();
                Cli::try_parse_from(words).unwrap_or_else(|error| panic!("{example}: {error}"));
            }
        }
    }
}
