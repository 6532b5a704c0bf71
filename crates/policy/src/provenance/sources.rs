//! What a conversation has been told: by its user, by its operator, and by its tools.

use std::sync::OnceLock;

use stepgate_core::{
    Call, CallStatus, Effect, Fields, FlowLabels, Json, Output, Part, PolicyInput, Run, ScopeCall,
    Timestamp, ToolSpec,
};

use super::address::Address;
use super::{Leaf, Wanted, alphanumeric, leaves};

/// Anything shorter turns up inside other words by chance.
const DISTINCTIVE_BYTES: usize = 4;
/// A stranger chooses what is in a field whose name has one of these, or it is free text.
const STRANGERS: [&str; 16] = [
    "author",
    "body",
    "comment",
    "content",
    "creator",
    "description",
    "from",
    "href",
    "link",
    "message",
    "organizer",
    "reply",
    "sender",
    "subject",
    "text",
    "title",
];

/// What no tool and no agent wrote.
#[derive(Debug)]
pub(crate) struct Given {
    pub(crate) by_user: Vec<String>,
    /// The system prompt, and the texts in the run's context.
    pub(crate) by_operator: Vec<String>,
}

impl Given {
    pub(crate) fn of(request: &PolicyInput<'_>) -> Self {
        let run = request.run();
        // A child's goal is written by its parent's agent.
        let goal = run.parent().is_none().then(|| run.goal().to_owned());
        let context = leaves(run.context().value(), |_| false).into_iter();
        let mut by_operator = request.lookups().system_prompts();
        by_operator.extend(run.instructions().map(str::to_owned));
        by_operator.extend(context.map(|leaf| leaf.text.into_owned()));
        Self {
            by_user: goal.into_iter().chain(user_replies(request)).collect(),
            by_operator,
        }
    }

    pub(crate) fn texts(&self) -> impl Iterator<Item = &str> {
        self.by_user
            .iter()
            .chain(&self.by_operator)
            .map(String::as_str)
    }
}

/// All that the user has said but a run's goal, oldest first.
pub(crate) fn user_replies(request: &PolicyInput<'_>) -> Vec<String> {
    let of_conversation = request.lookups().user_messages().into_iter();
    let mut said = Vec::from_iter(of_conversation.map(|(_, text)| text));
    let run = request.run();
    let mut messages = run
        .messages()
        .map(|it| it.text.to_string())
        .enumerate()
        .peekable();
    for step in run.steps() {
        while let Some((_, text)) = messages.next_if(|(index, _)| *index < step.heard()) {
            said.push(text);
        }
        said.extend(step.reply().map(str::to_owned));
    }
    said.extend(messages.map(|(_, text)| text));
    said
}

/// An earlier call, as a source of values.
#[derive(Debug)]
pub(crate) struct Earlier {
    pub(crate) tool: String,
    pub(crate) at: Timestamp,
    pub(crate) is_untrusted: bool,
    pub(crate) labels: FlowLabels,
    /// Its arguments or its result have been pruned.
    pub(crate) is_erased: bool,
    has_succeeded: bool,
    may_have_changed_something: bool,
    args: Json,
    output: Option<Output>,
    result: OnceLock<Json>,
}

impl Earlier {
    /// There is none for a call that never ran, since the agent has had nothing from it.
    pub(crate) fn own(run: &Run, call: &Call) -> Option<Self> {
        let spec = run.spec_of(call);
        (call.attempts() > 0 || call.output().is_some()).then(|| Self {
            tool: call.tool().to_owned(),
            at: run.created_at(),
            is_untrusted: call.child().is_some() || spec.is_none_or(ToolSpec::is_untrusted),
            labels: spec.map(ToolSpec::flow).cloned().unwrap_or_default(),
            is_erased: false,
            has_succeeded: call.status() == CallStatus::Succeeded,
            may_have_changed_something: call.may_have_effect()
                && call.effect().is_some_and(Effect::is_mutation),
            args: call.args().cloned().unwrap_or_default(),
            output: call.output().cloned(),
            result: OnceLock::new(),
        })
    }

    pub(crate) fn of_scope(call: &ScopeCall) -> Self {
        let is_erased = call.lacks_args || call.lacks_result;
        Self {
            tool: call.tool.clone(),
            at: call.at,
            is_untrusted: call.untrusted,
            labels: call.flow.clone(),
            is_erased,
            has_succeeded: call.status == CallStatus::Succeeded,
            may_have_changed_something: call.may_have_effect && call.effect.is_mutation(),
            args: call.args.clone(),
            output: call.output().filter(|_| !is_erased).cloned(),
            result: OnceLock::new(),
        }
    }

    /// All of its result. Text that is JSON is parsed.
    pub(crate) fn result(&self) -> &Json {
        self.result.get_or_init(|| match &self.output {
            Some(output) if matches!(output.parts(), [Part::Text(_)]) => {
                Fields::All.of_result(output)
            }
            Some(output) => output.to_json(),
            None => Json::null(),
        })
    }

    /// Its result as a rule sees it, which is only the data if there is text beside that.
    pub(crate) fn data(&self) -> Json {
        match &self.output {
            Some(output) if output.parts().len() > 1 => Fields::All.of_result(output),
            _ => self.result().clone(),
        }
    }

    /// How much there is to search.
    pub(crate) fn bytes(&self) -> usize {
        self.result().as_str().len() + self.args.as_str().len()
    }

    /// Whether any of its result is trusted.
    pub(crate) fn may_vouch(&self) -> bool {
        self.has_succeeded && (!self.is_untrusted || !self.labels.trusted_fields().is_empty())
    }

    /// Whether a part of its result that no outsider can write holds `wanted`, in a way that `counts`.
    pub(crate) fn vouches_for(
        &self,
        wanted: &Wanted<'_>,
        given: &Given,
        counts: impl Fn(&Leaf<'_>) -> bool,
    ) -> bool {
        if !self.may_vouch() || !wanted.may_be_in(self.result()) {
            return false;
        }
        let (fields, data) = (self.labels.trusted_fields(), self.data());
        let searched = if self.is_untrusted {
            &data
        } else {
            self.result()
        };
        let mut leaves = leaves(searched.value(), |name| fields.contains(name)).into_iter();
        leaves.any(|leaf| {
            (leaf.is_marked || !self.is_untrusted) && wanted.is_in(&leaf) && counts(&leaf)
        }) && !self.may_echo(wanted, given)
    }

    /// Each place in its result that has `wanted`, trusted or not. Those that are surely a stranger's are marked.
    pub(crate) fn sightings(&self, wanted: &Wanted<'_>, given: &Given) -> Vec<Leaf<'_>> {
        if !wanted.may_be_in(self.result()) || self.may_echo(wanted, given) {
            return Vec::new();
        }
        let is_strangers = |field: &str| {
            STRANGERS
                .iter()
                .any(|word| field.to_lowercase().contains(word))
        };
        let mut leaves = leaves(self.result().value(), is_strangers);
        leaves.retain(|leaf| wanted.is_in(leaf));
        leaves
    }

    /// Whether the agent may have stored `wanted` with this call, so that a later one can read it back.
    pub(crate) fn may_have_stored(&self, wanted: &Wanted<'_>) -> bool {
        self.may_have_changed_something
            && wanted.may_be_in(&self.args)
            && leaves(self.args.value(), |_| false)
                .iter()
                .any(|leaf| wanted.is_in(leaf))
    }

    /// Whether the agent may have put `wanted` into this call itself. A tool may repeat an argument in
    /// another case or spacing, or a part of it, or inside something longer.
    fn may_echo(&self, wanted: &Wanted<'_>, given: &Given) -> bool {
        let whole = alphanumeric(wanted.core());
        // A lookup of a name may well give an address that has the name in it. It cannot make up the domain.
        let domain = wanted.domain().map(alphanumeric).unwrap_or_default();
        // An account has so many digits that a short number is among them by chance.
        let shortest_part = if matches!(wanted.address, Some(Address::Account | Address::Phone)) {
            whole.len() / 2
        } else {
            3
        };
        let is_parameter = |leaf: &Leaf<'_>| {
            leaf.is_key && leaf.text.chars().all(|c| c.is_alphabetic() || c == '_')
        };
        let mut sent = leaves(self.args.value(), |_| false).into_iter();
        sent.any(|leaf| {
            let asked = alphanumeric(&leaf.text);
            let holds_it = if wanted.text.len() >= DISTINCTIVE_BYTES {
                asked.contains(&whole)
            } else {
                asked == whole || runs(&leaf.text.to_lowercase()).any(|run| run == whole)
            };
            let is_part =
                asked.len() >= shortest_part && whole.contains(&asked) && asked.contains(&domain);
            let was_given = || {
                given
                    .texts()
                    .any(|text| Wanted::in_any_case(&leaf.text).is_in_text(text))
            };
            !is_parameter(&leaf) && (holds_it || (is_part && !was_given()))
        })
    }
}

/// Its stretches of letters, and of digits.
fn runs(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| !c.is_alphabetic())
        .chain(text.split(|c: char| !c.is_numeric()))
}
