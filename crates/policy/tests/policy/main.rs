//! Policies and transcripts, through the crate's public interface.

#![cfg(test)]

mod caps;
mod conditions;
mod corpus;
mod history;
mod links;
mod loading;
mod origins;
mod rules;
mod support;
mod transcripts;
