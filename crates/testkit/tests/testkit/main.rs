//! The kit, used as a consumer would.
#![cfg(test)]

mod stores;
