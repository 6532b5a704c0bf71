//! The `stepgate` command: wiring and display. Every rule lives in the libraries.
//!
//! - `usage` reads the command line, and `commands` has a module for each command.
//! - `context` finds the config and the database that a command is about. `stepgate-config` makes a gate
//!   of them.
//! - `dialogue` and `progress` are the two live parts: asking a person, and showing a run at work.
//! - `servers` starts and ends MCP servers, and `notify` tells a person that a run waits.
//! - `document` edits a host's settings, and leaves the rest of their text as it is.
//! - `display` turns values into lines, and `terminal` alone writes them, escaped.

mod commands;
mod context;
mod debugging;
mod dialogue;
mod display;
mod document;
mod exit;
mod folders;
mod notify;
mod own_program;
mod progress;
mod reload;
mod replace;
mod servers;
mod terminal;
mod usage;

use std::process::ExitCode;

use tokio::runtime::Builder;

/// Most of a command's processor time goes to small values, of JSON above all.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> ExitCode {
    let cli = usage::parse();
    // Waking another thread costs more than most of the tasks that it would be woken for.
    let mut runtime = if cli.needs_one_thread() {
        Builder::new_current_thread()
    } else {
        Builder::new_multi_thread()
    };
    let outcome = match runtime.enable_all().build() {
        // A host written for Node gives a socket as stdin, which only a thread can read. Dropping the
        // runtime would wait for that thread.
        Ok(runtime) if cli.leaves_a_read_open() => {
            let outcome = runtime.block_on(cli.run());
            runtime.shutdown_background();
            outcome
        }
        Ok(runtime) => runtime.block_on(cli.run()),
        Err(error) => Err(error.into()),
    };
    outcome.unwrap_or_else(exit::Failure::report).into()
}
