//! A policy's answer.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use stepgate_text::words;

use crate::{Approvers, Json, JsonError, Question, Terms};

words! {
    /// The four answers that a policy can give, from the mildest to the strictest.
    Outcome as "outcome" {
        /// The call runs.
        Allow = "allow",
        /// The call waits for a person.
        RequireApproval = "require_approval",
        /// The call does not run, and the agent is told why.
        Deny = "deny",
        /// The call does not run, and the run fails.
        Abort = "abort",
    }
}

/// An [`Outcome`] with the rule and reason behind it and, for an approval, what is asked.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Verdict {
    pub(crate) outcome: Outcome,
    /// The kind is empty until the gate fills in the default.
    pub(crate) terms: Terms,
    pub(crate) shadows: Vec<Shadow>,
    pub(crate) failed: bool,
    pub(crate) asks_every_time: bool,
}

/// What a rule that is not enforced would have answered.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Shadow {
    /// Its answer.
    pub outcome: Outcome,
    /// The rule.
    pub rule: Option<String>,
    /// Why.
    pub reason: Option<String>,
}

impl Verdict {
    /// A verdict with no rule or reason yet.
    pub fn new(outcome: Outcome) -> Self {
        Self {
            outcome,
            terms: Terms::default(),
            shadows: Vec::new(),
            failed: false,
            asks_every_time: false,
        }
    }

    /// Lets the call run.
    pub fn allow() -> Self {
        Self::new(Outcome::Allow)
    }

    /// Asks one person, who is shown the tool and its arguments.
    pub fn require_approval() -> Self {
        Self::new(Outcome::RequireApproval)
    }

    /// Asks one person, who is also shown `presentation`. A console reads it back with
    /// [`Terms::presentation_as`].
    pub fn require_approval_showing(presentation: &impl Serialize) -> Result<Self, JsonError> {
        let mut verdict = Self::require_approval();
        verdict.terms.presentation = Json::encode(presentation)?;
        Ok(verdict)
    }

    /// Refuses the call. The agent is told `reason`.
    pub fn deny(reason: impl Into<String>) -> Self {
        Self::new(Outcome::Deny).with_reason(reason)
    }

    /// Refuses the call because the policy could not work out an answer. Unlike an error, this can
    /// name the rule at fault.
    pub fn failed(reason: impl Into<String>) -> Self {
        Self {
            failed: true,
            ..Self::deny(reason)
        }
    }

    /// Refuses the call and fails the run.
    pub fn abort(reason: impl Into<String>) -> Self {
        Self::new(Outcome::Abort).with_reason(reason)
    }

    /// This verdict, changed so that it also needs a person, [every time](Self::asking_every_time), who is
    /// [shown](Self::also_showing) `presentation`. A refusal is not changed. Named approvers are kept.
    pub fn and_approval_showing(
        mut self,
        presentation: &impl Serialize,
    ) -> Result<Self, JsonError> {
        self.outcome = self.outcome.max(Outcome::RequireApproval);
        self.asking_every_time().also_showing(presentation)
    }

    /// If this verdict asks a person, they are shown `presentation` too. An existing presentation moves to
    /// the field `policy`.
    pub fn also_showing(mut self, presentation: &impl Serialize) -> Result<Self, JsonError> {
        if self.outcome == Outcome::RequireApproval {
            let (added, shown) = (Json::encode(presentation)?, &self.terms.presentation);
            self.terms.presentation = if shown.is_null() {
                added
            } else {
                serde_json::json!({"policy": shown.value(), "also": added.value()}).into()
            };
        }
        Ok(self)
    }

    /// Says that no [remembered approval](crate::Remembered) may stand in for the person.
    #[must_use]
    pub fn asking_every_time(mut self) -> Self {
        self.asks_every_time = true;
        self
    }

    /// Lists the grounds on which it asks. Without this there is one, which is its rule.
    #[must_use]
    pub fn with_questions(mut self, questions: impl IntoIterator<Item = Question>) -> Self {
        self.terms.questions = questions.into_iter().collect();
        self
    }

    /// Says where its rules were written. An approval that is remembered for one of them then answers no rule of
    /// the same name from elsewhere.
    #[must_use]
    pub fn asked_by(mut self, source: &str) -> Self {
        let mut questions = self.take_questions();
        for Question { rule, .. } in &mut questions {
            let name = if rule.is_empty() {
                "default"
            } else {
                rule.as_str()
            };
            *rule = format!("{name} of {source}");
        }
        self.with_questions(questions)
    }

    pub(crate) fn take_questions(&mut self) -> Vec<Question> {
        let mut questions = std::mem::take(&mut self.terms.questions);
        if questions.is_empty() && self.outcome == Outcome::RequireApproval {
            questions.push(Question::of(self.rule().unwrap_or(&self.terms.kind)));
        }
        questions
    }

    /// Names the rule that decided.
    #[must_use]
    pub fn with_rule(mut self, rule: impl Into<String>) -> Self {
        self.terms.rule = Some(rule.into());
        self
    }

    /// Says why.
    #[must_use]
    pub fn with_reason(mut self, reason: impl Into<String>) -> Self {
        self.terms.reason = Some(reason.into());
        self
    }

    /// Gives the approval a kind other than the name of the tool's effect.
    #[must_use]
    pub fn with_kind(mut self, kind: impl Into<String>) -> Self {
        self.terms.kind = kind.into();
        self
    }

    /// Says what the approval grants, beyond this one call with these arguments.
    #[must_use]
    pub fn with_capability(mut self, capability: impl Into<Json>) -> Self {
        self.terms.capability = capability.into();
        self
    }

    /// Says how many must approve, and who may.
    #[must_use]
    pub fn with_approvers(mut self, approvers: Approvers) -> Self {
        self.terms.approvers = approvers;
        self
    }

    /// Records what a rule that is not enforced would have answered. It changes nothing else.
    #[must_use]
    pub fn with_shadow(mut self, shadow: Self) -> Self {
        self.shadows.push(Shadow {
            outcome: shadow.outcome,
            rule: shadow.terms.rule,
            reason: shadow.terms.reason,
        });
        self
    }

    /// The stricter of this verdict and `other`. If they are as strict, it has the reasons, the
    /// questions and the approvers of both.
    #[must_use]
    pub fn or_stricter(mut self, mut other: Self) -> Self {
        if other.outcome > self.outcome {
            let shadows = self.shadows;
            return Self { shadows, ..other };
        }
        if other.outcome == self.outcome {
            self.terms.questions = [self.take_questions(), other.take_questions()].concat();
            self.asks_every_time |= other.asks_every_time;
            let reasons = Vec::from_iter(self.reason().into_iter().chain(other.reason()));
            self.terms.reason = (!reasons.is_empty()).then(|| reasons.join(" "));
            self.terms.rule = self.terms.rule.or(other.terms.rule);
            if other.terms.approvers != Approvers::default() {
                self.terms.approvers = self.terms.approvers.and(other.terms.approvers);
            }
        }
        self
    }

    /// The answer itself.
    pub fn outcome(&self) -> Outcome {
        self.outcome
    }

    /// Whether it is a denial because the policy [failed](Self::failed) to answer.
    pub fn is_failure(&self) -> bool {
        self.failed
    }

    /// The rule that decided, if it has a name.
    pub fn rule(&self) -> Option<&str> {
        self.terms.rule.as_deref()
    }

    /// Why, if the policy said.
    pub fn reason(&self) -> Option<&str> {
        self.terms.reason.as_deref()
    }
}
