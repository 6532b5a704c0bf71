//! Policies and transcripts, through the crate's public interface.

#![cfg(test)]

mod agentdojo;
mod caps;
mod conditions;
mod corpus;
mod flow;
mod history;
mod links;
mod loading;
mod origins;
mod remembered;
mod rules;
mod support;
mod transcripts;
