//! Tests for an agent under a gate, with no model or network.

mod checks;
mod clock;
mod diagnosis;
mod excerpt;
mod generate;
mod script;
mod store;
mod trace;

pub use checks::{ArgumentFuzz, CheckError, FuzzReport, PolicyCheck, PolicyRow};
pub use clock::VirtualClock;
pub use diagnosis::{Diagnosis, Symptom, SymptomKind};
pub use generate::{GenerateError, Generator, NearMiss};
pub use script::ScriptedAgent;
pub use stepgate_agent::ScriptedModel;
pub use store::{MemoryStore, StoreFault, StoreFaults, check_store};
pub use trace::{
    ApprovalTrace, Argument, CallTrace, Form, Holder, Input, Source, StepTrace, Trace,
};
