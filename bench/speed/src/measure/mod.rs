//! One measurement each. Setting up and a short warm-up are never timed.

mod api;
mod bare;
mod cancel;
mod console;
mod host;
mod http;
mod idle;
mod instructions;
pub mod postgres;
mod proxy;
mod recheck;
mod steps;

use std::cmp::Ordering;
use std::time::Duration;

pub use api::{Crowd, Served, api};
pub use bare::{bare_server, relay};
pub use cancel::{Cancel, cancel};
pub use console::{Pages, console};
pub use host::serve;
pub use idle::{Resume, Waiting, fill, resume, waiting};
pub use instructions::{Instructions, instructions};
pub use proxy::{Proxied, proxy};
pub use recheck::{Recheck, recheck};
pub use steps::{Cost, floor, steps};

/// A cap that every call of `write` counts against, and none reaches.
const CAP: &str = "[[policy.cap]]\nname = 'daily'\ntool = 'write'\nsum = 'args.key'\nwindow = '24h'\nmax = 1e15\n";

/// A figure of this process's from `/proc`, in KiB. There is none on other systems than Linux.
fn memory_kib(field: &str) -> Option<u64> {
    memory_kib_of("self", field)
}

fn memory_kib_of(process: &str, field: &str) -> Option<u64> {
    let status = std::fs::read_to_string(format!("/proc/{process}/status")).ok()?;
    let line = status
        .lines()
        .find_map(|line| line.strip_prefix(field)?.strip_prefix(':'))?;
    line.trim().strip_suffix(" kB")?.parse().ok()
}

/// Sorts `values`, and returns the middle one.
fn median<T: Copy + PartialOrd>(values: &mut [T]) -> T {
    values.sort_by(|a, b| a.partial_cmp(b).unwrap_or(Ordering::Equal));
    values[values.len() / 2]
}

fn tenths(value: f64) -> f64 {
    (value * 10.0).round() / 10.0
}

fn millis(span: Duration) -> f64 {
    tenths(span.as_secs_f64() * 1e3)
}
