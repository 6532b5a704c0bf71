//! The workload that the benchmarks share, and the measurements of the `stepgate-bench` binary.

pub mod measure;
mod scratch;
mod workload;

pub use scratch::Scratch;
pub use workload::Workload;
