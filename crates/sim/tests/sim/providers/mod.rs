//! The adapters under a gate and the real agent, each against a loopback server of its protocol.

mod advice;
mod corpus;
mod desk;
mod exchanges;
mod failures;
mod field_cases;
mod reasoning;
mod schemas;
mod streams;
mod wire;
