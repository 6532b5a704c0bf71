//! The built-in flow rule, which limits what text from strangers can make an agent do.
//!
//! Once a conversation has read an untrusted result, the rule objects to a destination that nobody has vouched
//! for, to destroying what the user did not name, and to a private value going out. `arguments` finds those
//! values in a call, and `story` looks for them in what came before.

mod arguments;
mod known;
mod private;
mod story;

use std::collections::BTreeMap;
use std::time::Duration;

use serde::Serialize;
use stepgate_core::{
    Destinations, Doubt, Effect, Json, Outcome, PolicyInput, Question, Recovery, Verdict,
};
use stepgate_text::shorten_middle;

use crate::provenance::{Given, Wanted, leaves, words_of};
use arguments::{Claim, Role, claims};
pub(crate) use known::Known;
use private::Sent;
use story::Story;

/// The rule's name in verdicts.
pub(crate) const NAME: &str = "flow";
/// A question that is not about one value. Remembering a recipient does not answer it.
const NOTHING_NAMED: &str = "flow: nothing named";

/// A call with more values than this is not searched, and meets a person.
const MAX_CLAIMS: usize = 1000;
const MAX_DOUBTS: usize = 50;
/// The reason has a sentence for this many.
const DOUBTS_SHOWN: usize = 5;
const MAX_SHOWN_BYTES: usize = 200;
/// How long a private result that has been pruned may still be in an agent's context.
const REMEMBERED_BY_AGENT: Duration = Duration::from_secs(24 * 3600);

#[derive(Clone, Debug, Serialize)]
pub(crate) struct Flow {
    pub(crate) outcome: Outcome,
    pub(crate) known: Vec<Known>,
}

/// The grounds on which the rule objects to a call.
#[derive(Default)]
struct Objections {
    questions: Vec<Question>,
    sentences: Vec<String>,
}

impl Flow {
    /// The rule's verdict, if it objects.
    pub(crate) fn judge(&self, request: &PolicyInput<'_>) -> Option<Verdict> {
        let tool = request.tool();
        if tool.recovery() == Recovery::NotesOnly {
            return None;
        }
        let mut claims = claims(tool, request.args());
        let names_nothing =
            tool.effect() == Effect::Destructive && claims.iter().all(|it| it.role != Role::Target);
        let is_own_records = !tool.is_untrusted() && !tool.effect().is_mutation();
        let sends = *tool.flow().destinations() != Destinations::Nowhere && !is_own_records;
        let may_leak = sends && Story::may_have_private_fields(request);
        if claims.is_empty() && !names_nothing && !may_leak {
            return None;
        }
        let (given, is_too_many) = (Given::of(request), claims.len() > MAX_CLAIMS);
        if !is_too_many {
            claims.retain(|claim| !self.is_given(tool.name(), claim, &given));
        }
        if claims.is_empty() && !names_nothing && !may_leak {
            return None;
        }
        let story = Story::of(request);
        if !story.has_untrusted_text() {
            return None;
        }
        let verdict = Verdict::new(self.outcome).with_rule(NAME);
        if is_too_many {
            let why = format!(
                "The call has more than {MAX_CLAIMS} destinations or targets, which is too many to check."
            );
            return Some(verdict.with_reason(why).asking_every_time());
        }
        claims.retain(|claim| !story.vouches_for(claim, &claim.wanted(), &given));

        let (mut found, masked) = (
            Objections::default(),
            request.run().secrets().mask(request.args()),
        );
        for claim in claims.iter().take(MAX_DOUBTS) {
            let is_secret =
                request.run().mask(&claim.value) != claim.value || !claim.is_in(&masked);
            found.doubt(claim, is_secret, &story, &given);
        }
        if claims.len() > DOUBTS_SHOWN {
            found.sentences.push(format!(
                "The call has more such values than these {DOUBTS_SHOWN}."
            ));
        }
        if names_nothing {
            let why =
                "The call is destructive, and has no argument that the user could have named.";
            found.object(NOTHING_NAMED, why.to_owned());
        }
        if may_leak {
            found.leaks(request, &story);
        }
        let verdict = verdict.with_reason(found.sentences.join(" "));
        match claims.len() {
            _ if found.questions.is_empty() => None,
            ..=MAX_DOUBTS => Some(verdict.with_questions(found.questions)),
            _ => Some(verdict.asking_every_time()),
        }
    }

    /// Whether the user, the operator or the config named the value.
    fn is_given(&self, tool: &str, claim: &Claim, given: &Given) -> bool {
        let wanted = claim.wanted();
        let mut cues = [words_of(tool), words_of(&claim.field)].concat();
        cues.retain(|word| word.len() > 2);
        cues.extend(["id", "number"].map(str::to_owned));
        given.texts().any(|text| {
            text == claim.value || wanted.is_named_in(text, &cues, claim.role == Role::Target)
        }) || self
            .known
            .iter()
            .any(|known| known.gives(tool, claim, &wanted))
    }
}

impl Claim {
    fn wanted(&self) -> Wanted<'_> {
        Wanted::new(&self.value, self.is_number)
    }

    fn is_in(&self, args: &Json) -> bool {
        let argument = args.value().get(&self.argument).unwrap_or(args.value());
        leaves(argument, |_| false)
            .iter()
            .any(|leaf| leaf.text.contains(&self.value))
    }
}

impl Objections {
    fn object(&mut self, rule: &str, sentence: String) {
        self.questions.push(Question::of(rule));
        self.sentences.push(sentence);
    }

    fn doubt(&mut self, claim: &Claim, is_secret: bool, story: &Story, given: &Given) {
        let (argument, value, wanted) = (&claim.argument, &claim.value, claim.wanted());
        let subject = if is_secret {
            format!("the secret in `{argument}`")
        } else {
            // Quoted as JSON, so that it cannot pass for a part of the question.
            let quoted = serde_json::Value::from(shorten_middle(value, MAX_SHOWN_BYTES));
            format!(
                "the {} {quoted} in `{argument}`",
                wanted.address.map_or("value", |it| it.noun())
            )
        };
        let trace = story.trace(&wanted, given);
        let sentence = match (claim.role, trace.first) {
            (Role::Target, Some(first)) => {
                format!("The user did not name {subject}, which was first seen in {first}.")
            }
            (Role::Target, None) => format!("The user did not name {subject}."),
            (_, Some(first)) if trace.results == 1 => {
                format!("T{} appears only in {first}.", &subject[1..])
            }
            (_, Some(first)) => format!(
                "T{} appears only in untrusted results, first in {first}.",
                &subject[1..]
            ),
            (_, None) => format!(
                "Neither the user nor a trusted result gave {subject}, and the agent has read untrusted text."
            ),
        };
        let is_shown = self.sentences.len() < DOUBTS_SHOWN;
        self.sentences.extend(is_shown.then(|| sentence.clone()));
        self.questions.push(if is_secret {
            Question::of(format!("{NAME}: a secret"))
        } else {
            let mut doubt = Doubt::new(argument.clone(), value.clone(), sentence, trace.seen);
            doubt.needs_the_user = claim.role == Role::Target;
            Question::of(NAME).about(doubt)
        });
    }

    fn leaks(&mut self, request: &PolicyInput<'_>, story: &Story) {
        let (sent, mut found) = (Sent::of(request.args()), BTreeMap::new());
        for source in story.with_private_fields() {
            let tool = &source.tool;
            for field in sent.private_fields_of(source) {
                let sentence =
                    format!("The arguments hold the private `{field}` that `{tool}` gave.");
                found.insert(sentence, format!("{NAME}: the private `{field}`"));
            }
            if source.is_erased && request.now().since(source.at) < REMEMBERED_BY_AGENT {
                let sentence = format!(
                    "The arguments may hold private values from `{tool}`, whose result has been pruned."
                );
                found.insert(sentence, format!("{NAME}: a pruned result of `{tool}`"));
            }
        }
        for (sentence, rule) in found {
            self.object(&rule, sentence);
        }
    }
}
