//! What an approval asks, and of whom.

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::{Approvers, CallId, Digest, Json, JsonError, Question, RunId, Secrets};

/// What is granted and what is shown. An approval's hash covers all of it but its `questions`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Terms {
    /// What sort of question this is: the tool's effect unless the policy named another,
    /// `completion`, or [`INTERRUPTED`](Self::INTERRUPTED).
    pub kind: String,
    /// What is granted, or `null` for just this subject.
    pub capability: Json,
    /// What the person is shown beside the subject, or `null`.
    pub presentation: Json,
    /// Who must agree.
    pub approvers: Approvers,
    /// The rule that asked.
    pub rule: Option<String>,
    /// Why it asked.
    pub reason: Option<String>,
    /// The fields that are masked in what is shown.
    #[serde(default, skip_serializing_if = "Secrets::is_empty")]
    pub secrets: Secrets,
    /// The hash of the [program or server](crate::ToolSpec::run_by) that the call would run on.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub program: Option<Digest>,
    /// What a remembered approval would have to answer. It is empty if none may.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub questions: Vec<Question>,
}

impl Terms {
    /// The kind of the approval that asks what became of a mutation with an unknown outcome. Its
    /// presentation is an [`Interruption`](crate::Interruption). No policy may use it.
    pub const INTERRUPTED: &str = "interrupted_side_effect";

    /// Whether this asks about an unknown outcome.
    pub fn is_interruption(&self) -> bool {
        self.kind == Self::INTERRUPTED
    }

    /// Reads back what was given to
    /// [`Verdict::require_approval_showing`](crate::Verdict::require_approval_showing).
    pub fn presentation_as<T: DeserializeOwned>(&self) -> Result<T, JsonError> {
        self.presentation.decode()
    }

    /// The hash that binds these terms to a call (its id, tool and spec) or to the completion of
    /// `step`. The fields are listed here separately from the stored form, so that a new stored
    /// field cannot change the hash of an old approval.
    pub(crate) fn hash(
        &self,
        run: &RunId,
        step: usize,
        call: Option<(CallId, &str, Digest)>,
        args: &Json,
    ) -> Digest {
        let rest = json!([
            step,
            call,
            self.kind,
            self.approvers.to_hashed(),
            self.rule,
            self.reason,
            self.secrets
        ]);
        let rest = Json::from(rest);
        let mut fields = vec![
            b"stepgate.approval.1",
            run.as_str().as_bytes(),
            rest.as_str().as_bytes(),
            args.as_str().as_bytes(),
            self.capability.as_str().as_bytes(),
            self.presentation.as_str().as_bytes(),
        ];
        fields.extend(self.program.iter().map(|hash| &hash.as_bytes()[..]));
        Digest::of_fields(&fields)
    }

    /// Takes the words of `asked`, if these terms only have fewer doubts, or tell the same ones otherwise. So an
    /// approval outlasts a result or a message that arrives while it waits.
    pub(crate) fn keep_words_of(&mut self, asked: &Self) {
        let rest = |terms: &Self| {
            let doubts = terms.questions.iter().flat_map(|it| &it.doubt);
            doubts.fold(terms.reason.clone(), |reason, doubt| {
                doubt.taken_from(reason)
            })
        };
        let was_asked = |question: &Question| asked.questions.iter().any(|it| it.is_like(question));
        let had_doubts = asked.questions.iter().any(|it| it.doubt.is_some());
        if had_doubts
            && !self.questions.is_empty()
            && self.questions.iter().all(was_asked)
            && rest(self) == rest(asked)
        {
            self.rule.clone_from(&asked.rule);
            self.reason.clone_from(&asked.reason);
            self.questions.clone_from(&asked.questions);
        }
    }

    /// Whether these terms grant the same as `seen` and show nothing that `seen` did not.
    pub(crate) fn adds_nothing_to(&self, seen: &Self) -> bool {
        self.kind == seen.kind
            && self.capability == seen.capability
            && self.approvers.to_hashed() == seen.approvers.to_hashed()
            && self.program == seen.program
            && (self.presentation.is_null() || self.presentation == seen.presentation)
            && (self.reason.is_none() || self.reason == seen.reason)
            && (self.rule.is_none() || self.rule == seen.rule)
    }
}
