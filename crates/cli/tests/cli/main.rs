//! The `stepgate` binary, driven as scripts and people drive it.

#![cfg(test)]

mod approvals;
mod audit;
mod binding;
mod callers;
mod calls;
mod caps;
mod config;
mod conformance;
mod control;
mod crashes;
mod database_files;
mod debug;
mod delegates;
mod deploying;
mod diagnose;
mod export;
mod flow;
mod forgetting;
mod formats;
mod hook;
mod in_checkout;
mod init;
mod mcp;
mod model_faults;
mod models;
mod on_postgres;
mod orphans;
mod policy;
mod providers;
mod reaching_postgres;
mod reading;
mod rekeying;
mod reloading;
mod remembered;
mod rivals;
mod scenarios;
mod serve;
mod slow_clients;
mod subagents;
mod support;
mod terminal;
mod usage;
mod verified;
mod workers;
