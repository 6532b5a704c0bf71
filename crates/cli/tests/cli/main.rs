//! The `stepgate` binary, driven as scripts and people drive it.

#![cfg(test)]

mod approvals;
mod audit;
mod caps;
mod config;
mod conformance;
mod control;
mod crashes;
mod debug;
mod delegates;
mod deploying;
mod diagnose;
mod export;
mod formats;
mod in_checkout;
mod init;
mod mcp;
mod models;
mod on_postgres;
mod policy;
mod providers;
mod reading;
mod rivals;
mod scenarios;
mod serve;
mod subagents;
mod support;
mod terminal;
mod verified;
mod workers;
