//! The server, through its routes. What needs a browser is in `browser/`.

#![cfg(test)]

mod access;
mod calls;
mod console;
mod decisions;
mod editing;
mod notices;
mod probes;
mod reading;
mod remembered;
mod signed;
mod slack;
mod streams;
mod support;
