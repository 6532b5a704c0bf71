//! Steps, calls and approvals as plain data, for showing and for JSON, with secrets masked.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::machine::secret::{EventMask, Redactor, SecretValues};
use crate::{
    Approval, ApprovalId, ApprovalStatus, Approvers, Call, CallId, CallStatus, CapUse, Closing,
    Digest, Effect, Json, Offer, Origin, Outcome, Output, Remembered, Repeat, Run, RunId, Secrets,
    Shadow, Step, Terms, Timestamp, Vote,
};

/// A step as plain data.
#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct StepView {
    /// Its index in the run.
    pub index: usize,
    /// Where its decision is in the journal.
    pub position: u64,
    /// When it was decided.
    pub at: Timestamp,
    /// Who decided.
    pub origin: Origin,
    /// `calls`, `ask`, `complete` or `fail`.
    pub action: &'static str,
    /// What the agent said.
    pub text: String,
    /// Its calls.
    pub calls: Vec<CallView>,
    /// Every approval that was asked in it.
    pub approvals: Vec<ApprovalView>,
    /// The user's answer, if the decision was a question.
    pub reply: Option<String>,
    /// Why the decision was not acted on.
    pub feedback: Option<String>,
}

/// A call as plain data.
#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct CallView {
    /// Its id.
    pub id: CallId,
    /// The tool that it asks for.
    pub tool: String,
    /// Its arguments after any edit. Those that are not usable JSON are a string of their text.
    #[serde(serialize_with = "crate::machine::json::as_written")]
    pub args: Json,
    /// Where it stands.
    pub status: CallStatus,
    /// What it gave back, as [`Output::to_json`] writes it, or `null`.
    #[serde(serialize_with = "crate::machine::json::as_written")]
    pub result: Json,
    /// Why it is invalid, denied, rejected, skipped or unknown.
    pub reason: Option<String>,
    /// Its tool's effect, once it has been judged.
    pub effect: Option<Effect>,
    /// The policy's latest verdict.
    pub verdict: Option<Outcome>,
    /// The rule behind that.
    pub rule: Option<String>,
    /// What rules that are not enforced would have answered to it.
    pub shadows: Vec<Shadow>,
    /// How each cap that counts it stood at its latest verdict.
    pub caps: Vec<CapUse>,
    /// The remembered approvals that its latest verdict rests on.
    pub remembered: Vec<Remembered>,
    /// How many times it was started.
    pub attempts: u32,
    /// Who edited its arguments.
    pub edited_by: Option<String>,
    /// Whether an interceptor gave it its result.
    pub injected: bool,
    /// A result that came too late to settle it.
    pub late_result: Option<Json>,
    /// Whether that result says that it succeeded though it stands as failed.
    pub contradicted: bool,
    /// The child run that it started.
    pub child: Option<RunId>,
    /// The times that a caller or a host asked for it again.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub repeats: Vec<Repeat>,
}

/// An approval as plain data, with all that a person needs to decide it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct ApprovalView {
    /// Its id within the run.
    pub id: ApprovalId,
    /// Its run.
    pub run: RunId,
    /// See [`Terms::kind`].
    pub kind: String,
    /// Where it stands.
    pub status: ApprovalStatus,
    /// The hash that a decision must name.
    pub hash: Digest,
    /// The call that it is about, or none for a completion.
    pub call: Option<CallId>,
    /// That call's tool.
    pub tool: Option<String>,
    /// The hash of that tool's spec.
    pub spec: Option<Digest>,
    /// The hash of the program or server behind that tool.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub program: Option<Digest>,
    /// The call's arguments as they stood when it was asked, or the result of a completion.
    #[serde(serialize_with = "crate::machine::json::as_written")]
    pub args: Json,
    /// What is granted.
    pub capability: Json,
    /// What is shown. For an unknown outcome it is an [`Interruption`](crate::Interruption).
    pub presentation: Json,
    /// The rule that asked.
    pub rule: Option<String>,
    /// Why it asked.
    pub reason: Option<String>,
    /// Who must agree.
    pub approvers: Approvers,
    /// The fields that are masked in it.
    #[serde(default, skip_serializing_if = "Secrets::is_empty")]
    pub secrets: Secrets,
    /// What an approver may have remembered with it. There is nothing if each such call needs a person.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub may_remember: Vec<Offer>,
    /// Who has approved.
    pub votes: Vec<Vote>,
    /// Who rejected it.
    pub rejection: Option<Vote>,
    /// The edit or the settlement that closed it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub closing: Option<Closing>,
    /// When it was asked.
    pub requested_at: Timestamp,
    /// When it can no longer be granted.
    pub expires_at: Option<Timestamp>,
}

impl ApprovalView {
    /// Whether it asks about an unknown outcome.
    pub fn is_interruption(&self) -> bool {
        self.kind == Terms::INTERRUPTED
    }

    /// Masks the approval's own secret fields and `more`. `values` are the secret values in the
    /// run. The subject of the approval is masked only by field name. Otherwise an agent could hide
    /// any part of it from the approver, by repeating that part in a secret field.
    pub(crate) fn masked(mut self, more: &Secrets, values: &SecretValues) -> Self {
        self.secrets = self.secrets.union(more);
        let own = values.with(&self.secrets, [self.args.as_str()]);
        let redactor = own.as_ref().unwrap_or(values).redactor(&self.secrets);
        self.presentation = if self.is_interruption() || self.call.is_none() {
            redactor.terms(&self.presentation)
        } else {
            self.secrets.mask(&self.presentation)
        };
        // A completion's result is prose, which nothing runs.
        if self.call.is_none() {
            self.args = redactor.json(&self.args);
        }
        self.reason = self.reason.map(|reason| redactor.text(&reason));
        (self.may_remember).retain(|offer| redactor.scrub(&offer.allows) == offer.allows);
        self.capability = self.secrets.mask(&self.capability);
        self.args = self.secrets.mask(&self.args);
        self
    }

    /// Whether what it shows is what its hash covers, as it must be while it is pending.
    pub(crate) fn matches_its_hash(&self) -> bool {
        let terms = Terms {
            kind: self.kind.clone(),
            capability: self.capability.clone(),
            presentation: self.presentation.clone(),
            approvers: self.approvers.clone(),
            rule: self.rule.clone(),
            reason: self.reason.clone(),
            secrets: self.secrets.clone(),
            program: self.program,
            questions: Vec::new(),
        };
        let call = match (self.call, self.tool.as_deref(), self.spec) {
            (Some(call), Some(tool), Some(spec)) => Some((call, tool, spec)),
            (None, None, None) => None,
            _ => return false,
        };
        terms.hash(&self.run, self.id.step(), call, &self.args) == self.hash
    }
}

impl Run {
    /// One of this run's steps as plain data.
    pub fn view_step(&self, step: &Step) -> StepView {
        let (decision, redactor) = (step.decision(), self.redactor());
        let approvals = step.approvals().iter();
        StepView {
            index: step.index(),
            position: step.position,
            at: step.at(),
            origin: decision.origin(),
            action: decision.action().as_str(),
            text: redactor.text(decision.text()),
            calls: step
                .calls()
                .iter()
                .map(|call| call.view(&redactor))
                .collect(),
            approvals: approvals.map(|asked| self.view_approval(asked)).collect(),
            reply: step.reply().map(|reply| redactor.text(reply)),
            feedback: step.feedback().map(|feedback| redactor.text(feedback)),
        }
    }

    /// One of this run's approvals as plain data.
    pub fn view_approval(&self, approval: &Approval) -> ApprovalView {
        self.approval_row(approval)
            .masked(self.secrets(), &self.header.secret_values)
    }

    /// One of this run's calls as plain data.
    pub fn view_call(&self, call: &Call) -> CallView {
        call.view(&self.redactor())
    }

    /// A redactor for all of the run's secrets.
    pub(crate) fn redactor(&self) -> Redactor {
        self.header.secret_values.redactor(self.secrets())
    }

    pub(crate) fn event_mask(&self) -> EventMask {
        EventMask::new(self.secrets(), &self.header.secret_values)
    }

    /// A redactor for only the secret arguments of `step`. Stored summaries use this, so that one
    /// can be written after loading only the last step.
    pub(super) fn redactor_of(&self, step: Option<&Step>) -> Redactor {
        let calls = step.into_iter().flat_map(Step::calls);
        let args = calls.flat_map(|call| call.proposed_args().into_iter().chain(call.args()));
        Redactor::new(self.secrets(), args)
    }

    /// An approval with nothing masked, so that it can be checked against its hash.
    pub(crate) fn approval_row(&self, approval: &Approval) -> ApprovalView {
        let call = approval.call().and_then(|id| self.call(id));
        let subject = approval.subject.as_ref().or_else(|| call?.proposed_args());
        let terms = approval.terms().clone();
        let offers = (call.zip(subject)).map(|(call, args)| Offer::all(call, args, &terms));
        ApprovalView {
            id: approval.id(),
            run: self.header.id.clone(),
            kind: terms.kind,
            status: approval.status(),
            hash: approval.hash(),
            call: approval.call(),
            tool: call.map(|call| call.tool().to_owned()),
            spec: call.and_then(Call::verdict).map(|verdict| verdict.spec),
            program: terms.program,
            args: subject.cloned().unwrap_or_default(),
            capability: terms.capability,
            presentation: terms.presentation,
            rule: terms.rule,
            reason: terms.reason,
            approvers: terms.approvers,
            secrets: terms.secrets,
            may_remember: offers.unwrap_or_default(),
            votes: approval.votes().to_vec(),
            rejection: approval.rejection().cloned(),
            closing: approval.closing.clone(),
            requested_at: approval.requested_at(),
            expires_at: approval.expires_at(),
        }
    }
}

impl Call {
    fn view(&self, redactor: &Redactor) -> CallView {
        let as_text = || serde_json::Value::from(redactor.args_text(self.raw_args())).into();
        let result = |output: &Output| redactor.output(output).to_json();
        let shadows = self
            .verdict()
            .into_iter()
            .flat_map(|verdict| &verdict.shadows);
        let masked = |shadow: &Shadow| Shadow {
            reason: shadow.reason.as_deref().map(|reason| redactor.text(reason)),
            ..shadow.clone()
        };
        CallView {
            id: self.id(),
            tool: self.tool().to_owned(),
            args: self
                .args()
                .map_or_else(as_text, |args| redactor.secrets().mask(args)),
            status: self.status(),
            result: self.output().map(result).unwrap_or_default(),
            reason: self.reason().map(|reason| redactor.text(reason)),
            effect: self.effect(),
            verdict: self.verdict().map(|verdict| verdict.outcome),
            rule: self.verdict().and_then(|verdict| verdict.rule.clone()),
            shadows: shadows.map(masked).collect(),
            caps: (self.verdict()).map_or_else(Vec::new, |verdict| redactor.caps(&verdict.caps)),
            remembered: (self
                .verdict()
                .iter()
                .flat_map(|verdict| &verdict.remembered))
            .map(|remembered| remembered.masked(redactor))
            .collect(),
            attempts: self.attempts(),
            edited_by: self.edit().map(|edit| edit.by.clone()),
            injected: self.is_injected(),
            late_result: self.late_result().map(|late| result(&late.output)),
            contradicted: self.is_contradicted(),
            child: self.child().cloned(),
            repeats: self.repeats.clone(),
        }
    }
}
