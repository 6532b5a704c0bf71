//! Delegates under a gate, with shell scripts in the place of the CLIs and real Git repositories.
#![cfg(test)]

mod broken;
mod conformance;
mod lifetime;
mod repositories;
mod resuming;
mod setup;
mod support;
mod verdicts;
