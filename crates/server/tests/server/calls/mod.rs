//! Calls that a caller runs itself. The simulation and the torture test cover races and crashes.

mod access;
mod desk;
mod keys;
mod leases;
mod waiting;
