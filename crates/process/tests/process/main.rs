//! Real processes, on their own and as tools under a gate.
#![cfg(test)]

mod bounds;
mod child;
mod tool;

use stepgate_process::Program;

fn sh(script: &str) -> Program {
    Program::new("sh").args(["-c", script])
}
