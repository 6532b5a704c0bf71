//! What a tool declares about itself. It is recorded with each run and covered by approvals.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use stepgate_text::{check_name, words};

use crate::machine::value::Millis;
use crate::{Digest, FlowLabels, InvalidInput, Json, Secrets};

words! {
    /// What running a tool can do to the world.
    Effect as "effect" {
        /// Changes nothing, so it is safe to run again.
        ReadOnly = "read_only",
        /// Changes something that the operator owns and can put back.
        LocalMutation = "local_mutation",
        /// Changes something elsewhere: sends, pays, books.
        RemoteMutation = "remote_mutation",
        /// Removes something for good.
        Destructive = "destructive",
    }
}

impl Effect {
    /// Whether this is anything but a read.
    pub fn is_mutation(self) -> bool {
        self != Self::ReadOnly
    }
}

/// What may be done about a mutation that was started and gave no answer.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Recovery {
    /// Wait for evidence or for a person. This is the default.
    Ask,
    /// The tool honours the idempotency key for this long after the first attempt, so it is tried
    /// again with that key. The window must leave room for the tool's timeout.
    Idempotent(Duration),
    /// The tool only writes notes, which commit with its result, so it is simply run again.
    NotesOnly,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum StoredRecovery {
    Ask,
    Idempotent { window_ms: Millis },
    NotesOnly,
}

/// A tool's name, description, effect and argument schema, and how it is run.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ToolSpec {
    name: String,
    description: String,
    effect: Effect,
    #[serde(serialize_with = "crate::machine::json::as_written")]
    schema: Json,
    #[serde(rename = "timeout_ms")]
    timeout: Millis,
    recovery: StoredRecovery,
    terminal: bool,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    untrusted: bool,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    trusted: bool,
    #[serde(default, skip_serializing_if = "FlowLabels::is_empty")]
    flow: FlowLabels,
    #[serde(default, skip_serializing_if = "Secrets::is_empty")]
    secrets: Secrets,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    binding: Option<Digest>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    by_caller: bool,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    foreign_schema: bool,
    #[serde(skip)]
    program: Program,
}

/// The hash of a tool's program. The stored spec does not have it, so equality ignores it.
#[derive(Clone, Copy, Debug, Default, Eq)]
struct Program(Option<Digest>);

impl PartialEq for Program {
    fn eq(&self, _: &Self) -> bool {
        true
    }
}

impl ToolSpec {
    /// How long a call may take unless the tool says otherwise.
    pub const DEFAULT_TIMEOUT: Duration = Duration::from_secs(60);

    /// The name under which a scope's history keeps what the user said: as a call whose argument is
    /// `text`, or `system` for a system prompt. No policy judges it, no cap counts it, and only a query for this very name finds it.
    pub const USER_MESSAGE: &str = "stepgate.user";

    /// Declares a tool. The name is 1 to 64 letters, digits, `_` or `-`, and the schema is JSON
    /// Schema (2020-12 unless it names another draft). Both are checked when the gate is built.
    pub fn new(
        name: impl Into<String>,
        description: impl Into<String>,
        effect: Effect,
        schema: impl Into<Json>,
    ) -> Self {
        Self {
            name: name.into(),
            description: description.into(),
            effect,
            schema: schema.into(),
            timeout: Self::DEFAULT_TIMEOUT.into(),
            recovery: StoredRecovery::Ask,
            terminal: false,
            untrusted: false,
            trusted: false,
            flow: FlowLabels::default(),
            secrets: Secrets::default(),
            binding: None,
            by_caller: false,
            foreign_schema: false,
            program: Program::default(),
        }
    }

    /// Says whether the gate would take `name` for a tool.
    pub fn check_name(name: &str) -> Result<(), InvalidInput> {
        check_name("tool name", name, "_-", 64)
    }

    /// Says whether the gate would take its [labels](Self::with_flow): each destination must be in its schema.
    pub fn check_flow(&self) -> Result<(), InvalidInput> {
        self.flow.check_against(&self.name, self.schema.value())
    }

    /// Past this, a read has failed and the outcome of a mutation is unknown.
    #[must_use]
    pub fn with_timeout(mut self, timeout: Duration) -> Self {
        self.timeout = timeout.into();
        self
    }

    /// Says what may be done about an unknown outcome.
    #[must_use]
    pub fn with_recovery(mut self, recovery: Recovery) -> Self {
        self.recovery = match recovery {
            Recovery::Ask => StoredRecovery::Ask,
            Recovery::Idempotent(window) => StoredRecovery::Idempotent {
                window_ms: window.into(),
            },
            Recovery::NotesOnly => StoredRecovery::NotesOnly,
        };
        self
    }

    /// Makes a success of this tool complete the run with its result, subject to the completion
    /// check. Later calls of the step are skipped.
    #[must_use]
    pub fn terminal(mut self) -> Self {
        self.terminal = true;
        self
    }

    /// Says that outsiders can write what it returns, as they can a web page or a mail. A tool with
    /// no label is taken to be such a tool too.
    #[must_use]
    pub fn untrusted(mut self) -> Self {
        (self.untrusted, self.trusted) = (true, false);
        self
    }

    /// Says that no outsider can write what it returns, as with a lookup in your own records. A policy
    /// can then take a value in its results as vouched for.
    #[must_use]
    pub fn trusted(mut self) -> Self {
        (self.untrusted, self.trusted) = (false, true);
        self
    }

    /// Says where it sends things, and which fields of its results are trusted or private.
    #[must_use]
    pub fn with_flow(mut self, labels: FlowLabels) -> Self {
        self.flow = labels;
        self
    }

    /// Marks the fields of this name as secret in every run that offers the tool. See [`Secrets`].
    #[must_use]
    pub fn with_secret(mut self, field: impl Into<String>) -> Self {
        self.secrets = self.secrets.union(&Secrets::from_iter([field]));
        self
    }

    /// Adds a hash of whatever else decides what a call does, such as where it is sent or
    /// arguments that the agent never sees. An approval is void once that changes.
    #[must_use]
    pub fn bound_to(mut self, binding: Digest) -> Self {
        self.binding = Some(binding);
        self
    }

    /// Names the program or server that runs its calls, by a hash that leaves out any credential. If
    /// that changes, an approval is asked for again, and an unknown outcome is not retried.
    #[must_use]
    pub fn run_by(mut self, program: Digest) -> Self {
        self.program = Program(Some(program));
        self
    }

    /// Says that another program wrote its schema, for a validator of its own. Arguments then also pass if
    /// they would pass there: a `format` is only a hint, `nullable` allows null, and a `pattern` may be
    /// meant as in Python, where `\w` matches `ü`.
    #[must_use]
    pub fn with_foreign_schema(mut self) -> Self {
        self.foreign_schema = true;
        self
    }

    /// This entry for a tool that a caller runs, and has `declared`. The entry wins. The declaration
    /// adds its secret fields, destinations and private fields, and the description and the schema if the
    /// entry has none.
    #[must_use]
    pub fn completed_by(&self, declared: &Self) -> Self {
        let mut spec = self.clone();
        if spec.description.is_empty() {
            spec.description.clone_from(&declared.description);
        }
        if !spec.has_schema() {
            spec.schema = declared.schema.clone();
            spec.foreign_schema = declared.foreign_schema;
        }
        Self {
            secrets: spec.secrets.union(&declared.secrets),
            flow: spec.flow.tightened_by(&declared.flow, spec.effect),
            by_caller: true,
            // These are about tools that the gate runs.
            terminal: false,
            binding: None,
            program: Program::default(),
            ..spec
        }
    }

    /// Whether the gate [hands its calls over](crate::Gate::handing_over) to a caller.
    pub fn is_run_by_caller(&self) -> bool {
        self.by_caller
    }

    /// Whether its schema says anything. The schema `{}` does not.
    pub fn has_schema(&self) -> bool {
        self.schema.as_str() != "{}"
    }

    /// The hash that [`run_by`](Self::run_by) gave it. A spec that was read from a store has none.
    pub fn program(&self) -> Option<Digest> {
        self.program.0
    }

    /// The name that agents call it by.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// What the agent is told about it.
    pub fn description(&self) -> &str {
        &self.description
    }

    /// Its class.
    pub fn effect(&self) -> Effect {
        self.effect
    }

    /// The JSON Schema of its arguments.
    pub fn schema(&self) -> &Json {
        &self.schema
    }

    /// How long a call may take.
    pub fn timeout(&self) -> Duration {
        self.timeout.into()
    }

    /// What may be done about an unknown outcome.
    pub fn recovery(&self) -> Recovery {
        match self.recovery {
            StoredRecovery::Ask => Recovery::Ask,
            StoredRecovery::Idempotent { window_ms } => Recovery::Idempotent(window_ms.into()),
            StoredRecovery::NotesOnly => Recovery::NotesOnly,
        }
    }

    /// Whether its success completes the run.
    pub fn is_terminal(&self) -> bool {
        self.terminal
    }

    /// Whether outsiders may be able to write what it returns: it is not labelled as
    /// [`trusted`](Self::trusted).
    pub fn is_untrusted(&self) -> bool {
        !self.trusted
    }

    /// See [`with_flow`](Self::with_flow).
    pub fn flow(&self) -> &FlowLabels {
        &self.flow
    }

    /// The fields that it marks as secret.
    pub fn secrets(&self) -> &Secrets {
        &self.secrets
    }

    /// A hash of everything above but its [`program`](Self::program), and who wrote its schema.
    pub fn digest(&self) -> Digest {
        let (recovery, window) = match self.recovery() {
            Recovery::Ask => ("ask", Duration::ZERO),
            Recovery::Idempotent(window) => ("idempotent", window),
            Recovery::NotesOnly => ("notes_only", Duration::ZERO),
        };
        let label =
            u8::from(self.untrusted) + 2 * u8::from(self.trusted) + 4 * u8::from(self.by_caller);
        let unlabelled = Digest::of_fields(&[
            b"stepgate.tool.1",
            self.name.as_bytes(),
            self.description.as_bytes(),
            self.effect.as_str().as_bytes(),
            self.schema.as_str().as_bytes(),
            &self.timeout().as_millis().to_be_bytes(),
            recovery.as_bytes(),
            &window.as_millis().to_be_bytes(),
            &[u8::from(self.terminal), label],
            self.secrets.digest().as_bytes(),
            self.binding
                .as_ref()
                .map_or(&[][..], |binding| binding.as_bytes()),
        ]);
        if self.flow.is_empty() {
            return unlabelled;
        }
        let labels = Json::from(serde_json::json!(self.flow));
        Digest::of_fields(&[unlabelled.as_bytes(), labels.as_str().as_bytes()])
    }

    pub(super) fn has_foreign_schema(&self) -> bool {
        self.foreign_schema
    }

    /// Whether an attempt that gave no answer leaves nothing behind.
    pub(crate) fn is_repeatable(&self) -> bool {
        !self.effect.is_mutation() || self.recovery == StoredRecovery::NotesOnly
    }
}
