//! The debugger, on real gates.

#![cfg(test)]

mod actions;
mod breakpoints;
mod forks;
mod inert;
mod releases;
mod support;
mod toolkit;
