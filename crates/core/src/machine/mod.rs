//! The state machine: values in, values out.
//!
//! Nothing here does I/O, reads a clock, waits, or draws a random number. It knows neither a store nor
//! the runtime, and a test holds it to that.

pub(crate) mod agent_id;
pub(crate) mod answer;
pub(crate) mod cap;
pub(crate) mod decision;
pub(crate) mod glob;
pub mod journal;
pub(crate) mod json;
pub(crate) mod limits;
pub(crate) mod model;
pub(crate) mod policy;
pub(crate) mod remember;
pub(crate) mod review;
pub(crate) mod run;
pub(crate) mod scope_call;
pub(crate) mod secret;
pub(crate) mod tool;
pub(crate) mod transition;
pub(crate) mod value;
