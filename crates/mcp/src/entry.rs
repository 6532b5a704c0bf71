//! What the operator says about one of a server's tools.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use serde_json::{Value, json};
use stepgate_core::{ArgumentCheck, Destinations, Digest, Effect, FlowLabels, Json, ToolSpec};

use crate::Definition;
use crate::failure::OnError;
use crate::slot::STARTUP_TIMEOUT;

const MAX_NAME_CHARS: usize = 64;
const HASH_CHARS: usize = 6;
/// The tool times out this long before the gate does, so that it can report whether the call was sent.
pub(crate) const MARGIN: Duration = Duration::from_secs(1);

/// A tool's class, and how it is offered.
#[derive(Clone, derive_more::Debug)]
#[must_use]
pub struct Entry {
    pub(crate) effect: Effect,
    name: Option<String>,
    description: Option<String>,
    denied: BTreeSet<String>,
    pub(crate) fixed: BTreeMap<String, Json>,
    pub(crate) timeout: Duration,
    accepts_mismatch: bool,
    pub(crate) on_error: Option<OnError>,
    pub(crate) unknown_if: Vec<String>,
    untrusted: Option<bool>,
    flow: FlowLabels,
    secrets: Vec<String>,
    #[debug(skip)]
    pub(crate) guard: Option<Guard>,
}

type Guard = Arc<dyn Fn(&Json) -> bool + Send + Sync>;

/// Why a tool that has an [`Entry`] is not offered.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Refusal {
    /// It has no pin.
    #[error("it has not been pinned")]
    NotPinned,
    /// Its server does not list it.
    #[error("its server does not have it")]
    Missing,
    /// It is not as it was pinned.
    #[error("it has changed since it was pinned")]
    Changed,
    /// Its class is `read_only`, and its server says otherwise.
    #[error("it is classified as read_only, but its server says that it changes things")]
    Contradicted,
    /// Its schema cannot be used, or its entry does not fit that.
    #[error("{0}")]
    Unusable(String),
}

impl Entry {
    /// A tool of this class, offered as its server describes it.
    pub fn new(effect: Effect) -> Self {
        Self {
            effect,
            name: None,
            description: None,
            denied: BTreeSet::new(),
            fixed: BTreeMap::new(),
            timeout: ToolSpec::DEFAULT_TIMEOUT,
            accepts_mismatch: false,
            on_error: None,
            unknown_if: Vec::new(),
            untrusted: None,
            flow: FlowLabels::default(),
            secrets: Vec::new(),
            guard: None,
        }
    }

    /// Offers it under this name, in place of `SERVER_TOOL`.
    pub fn named(mut self, name: impl Into<String>) -> Self {
        self.name = Some(name.into());
        self
    }

    /// Replaces its description.
    pub fn described(mut self, description: impl Into<String>) -> Self {
        self.description = Some(description.into());
        self
    }

    /// Hides an optional parameter, and refuses a call that has it.
    pub fn deny(mut self, parameter: impl Into<String>) -> Self {
        self.denied.insert(parameter.into());
        self
    }

    /// Hides a parameter, and sends this value for it. An approval's hash covers the value, and no
    /// record holds it.
    pub fn fix(mut self, parameter: impl Into<String>, value: impl Into<Json>) -> Self {
        self.fixed.insert(parameter.into(), value.into());
        self
    }

    /// Sets how long a call may go without a sign of life once it is sent. Progress is such a sign, for up
    /// to an hour. Its spec's timeout is longer, by the time that a server has to start.
    pub fn timeout(mut self, timeout: Duration) -> Self {
        self.timeout = timeout;
        self
    }

    /// Offers it even if the server's hints contradict its class.
    pub fn accept_mismatch(mut self) -> Self {
        self.accepts_mismatch = true;
        self
    }

    /// Treats every error from the tool as an unknown outcome. By default that applies only to remote
    /// and destructive tools, and not when the server rejects the arguments.
    pub fn errors_are_unknown(mut self) -> Self {
        self.on_error = Some(OnError::Unknown);
        self
    }

    /// Takes a result with `isError` to mean that nothing happened, for a tool that is known to make
    /// sure of that.
    pub fn errors_are_failures(mut self) -> Self {
        self.on_error = Some(OnError::Failed);
        self
    }

    /// Treats a result with `isError` as an unknown outcome if it holds `text`, whatever its other errors
    /// mean.
    pub fn unknown_if(mut self, text: impl Into<String>) -> Self {
        self.unknown_if.push(text.into());
        self
    }

    /// Refuses a call if `names_own_file` says that its arguments name one of the files that govern the
    /// agent.
    pub fn guarding_files(
        mut self,
        names_own_file: impl Fn(&Json) -> bool + Send + Sync + 'static,
    ) -> Self {
        self.guard = Some(Arc::new(names_own_file));
        self
    }

    /// See [`ToolSpec::untrusted`].
    pub fn untrusted(mut self) -> Self {
        self.untrusted = Some(true);
        self
    }

    /// See [`ToolSpec::trusted`].
    pub fn trusted(mut self) -> Self {
        self.untrusted = Some(false);
        self
    }

    /// See [`ToolSpec::with_flow`].
    pub fn with_flow(mut self, labels: FlowLabels) -> Self {
        self.flow = labels;
        self
    }

    /// See [`ToolSpec::with_secret`].
    pub fn secret(mut self, field: impl Into<String>) -> Self {
        self.secrets.push(field.into());
        self
    }

    /// The name that the tool is offered under. If `SERVER_TOOL` is not valid for every provider, it is
    /// sanitised and gets a hash. The hash keeps `a.b` apart from `a_b`, whatever other tools exist.
    pub fn offered_name(&self, server: &str, tool: &str) -> String {
        if let Some(name) = &self.name {
            return name.clone();
        }
        let plain = format!("{server}_{tool}");
        if ToolSpec::check_name(&plain).is_ok() {
            return plain;
        }
        let mut stem = plain.replace(|c: char| !c.is_ascii_alphanumeric() && c != '-', "_");
        stem.truncate(MAX_NAME_CHARS - HASH_CHARS - 1);
        format!("{stem}_{:.HASH_CHARS$}", Digest::of(plain.as_bytes()))
    }

    pub(crate) fn hidden(&self) -> impl Iterator<Item = &String> {
        self.denied.iter().chain(self.fixed.keys())
    }

    /// Whether a tool that was `pinned` may be used, now that its server lists it as `live`. Each comes
    /// with its fingerprint.
    pub(crate) fn admits(
        &self,
        (pinned, pin): (&Definition, Digest),
        live: Option<&(Definition, Digest)>,
    ) -> Result<(), Refusal> {
        let (live, digest) = live.ok_or(Refusal::Missing)?;
        if *digest != pin || !pinned.runs_as(live) {
            return Err(Refusal::Changed);
        }
        if self.effect == Effect::ReadOnly && live.says_it_writes() && !self.accepts_mismatch {
            return Err(Refusal::Contradicted);
        }
        Ok(())
    }

    /// The spec that a tool of `server` is offered under, given its pin.
    pub fn spec(&self, server: &str, pinned: &Definition) -> Result<ToolSpec, Refusal> {
        let all_are_unknown = self.on_error == Some(OnError::Unknown);
        let binding = json!([server, pinned.digest(), self.fixed, all_are_unknown]);
        let description = self.description.as_deref().unwrap_or(pinned.description());
        let name = self.offered_name(server, pinned.name());
        let spec = ToolSpec::new(name, description, self.effect, self.schema(pinned)?)
            .with_foreign_schema()
            .with_flow(self.flow_as_offered())
            .with_timeout(self.timeout.saturating_add(STARTUP_TIMEOUT + MARGIN))
            .bound_to(Json::from(binding).digest());
        let spec = self.secrets.iter().fold(spec, ToolSpec::with_secret);
        let spec = match self.untrusted {
            Some(true) => spec.untrusted(),
            Some(false) => spec.trusted(),
            None => spec,
        };
        let checked = ToolSpec::check_name(spec.name()).and_then(|()| ArgumentCheck::new(&spec));
        checked.map_err(|error| Refusal::Unusable(error.to_string()))?;
        Ok(spec)
    }

    /// A parameter that is hidden is not the agent's to choose, and so no destination.
    fn flow_as_offered(&self) -> FlowLabels {
        let mut destinations = self.flow.destinations().clone();
        if let Destinations::Named(names) = &mut destinations {
            names.retain(|name| self.hidden().all(|hidden| hidden != name));
        }
        self.flow.clone().with_destinations(destinations)
    }

    fn schema(&self, pinned: &Definition) -> Result<Value, Refusal> {
        let mut schema = pinned.schema().clone();
        let unusable = |why| Err(Refusal::Unusable(why));
        if !schema.is_object() {
            return unusable("it has no schema for its arguments".to_owned());
        }
        for parameter in self.hidden() {
            let listed = schema.get_mut("properties").and_then(Value::as_object_mut);
            if listed.and_then(|listed| listed.remove(parameter)).is_none() {
                return unusable(format!(
                    "it has no parameter `{parameter}` to deny or to fix"
                ));
            }
            if let Some(required) = schema.get_mut("required").and_then(Value::as_array_mut) {
                if self.denied.contains(parameter) && required.iter().any(|name| name == parameter)
                {
                    return unusable(format!(
                        "its parameter `{parameter}` is required, so it can be fixed but not denied"
                    ));
                }
                required.retain(|name| name != parameter);
            }
        }
        Ok(schema)
    }
}
