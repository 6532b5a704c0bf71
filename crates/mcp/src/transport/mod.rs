//! Carrying messages for rmcp, so that a result loses no field and nothing is sent twice.

pub(crate) mod http;
pub(crate) mod message;
pub(crate) mod rejection;
pub(crate) mod stdio;
pub(crate) mod tap;
