//! The server, through its routes. What needs a browser is in `browser/`.

#![cfg(test)]

mod access;
mod calls;
mod console;
mod decisions;
mod notices;
mod reading;
mod remembered;
mod signed;
mod streams;
mod support;
