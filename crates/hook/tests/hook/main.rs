//! The hook on real repositories, with a gate in memory.

#![cfg(test)]

mod authorship;
mod commands;
mod corpus;
mod history;
mod parsing;
mod support;
