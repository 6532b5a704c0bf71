//! How often a policy would ask a person.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;
use stepgate_calls::CONVERSATION_LABEL;
use stepgate_core::{Asked, Rechecked};

use crate::display::counted;
use crate::terminal::{Line, Tone, table};

/// How many rules and conversations the text lists. JSON has all.
const SHOWN: usize = 5;

#[derive(Debug, Serialize)]
pub(super) struct Questions {
    /// The calls that would ask.
    total: usize,
    conversations: usize,
    /// The conversations in which nothing would ask.
    unquestioned: usize,
    /// The busiest first, in both lists.
    by_rule: Vec<Count>,
    by_conversation: Vec<Count>,
}

#[derive(Debug, Serialize)]
struct Count {
    name: String,
    questions: usize,
}

impl Questions {
    pub(super) fn of(found: &Rechecked) -> Self {
        let by_conversation = ranked(found.asked.iter().map(|asked| asked.conversation.clone()));
        let names = BTreeMap::from_iter(
            found
                .asked
                .iter()
                .filter_map(|it| Some((&it.conversation, it.labels.get(CONVERSATION_LABEL)?))),
        );
        // After the `@` comes the time at which a run was made.
        let plain = |Count { name, questions }| Count {
            name: names
                .get(&name)
                .map(|given| given.as_str())
                .or_else(|| name.split('@').next())
                .unwrap_or_default()
                .to_owned(),
            questions,
        };
        Self {
            total: found.asked.len(),
            conversations: found.conversations.len(),
            unquestioned: found.conversations.len() - by_conversation.len(),
            by_rule: ranked(found.asked.iter().flat_map(rules)),
            by_conversation: by_conversation.into_iter().map(plain).collect(),
        }
    }

    pub(super) fn lines(&self) -> Vec<Line> {
        if self.total == 0 {
            return Vec::new();
        }
        let heading = format!(
            "It would ask {} in {}",
            counted(self.total, "question"),
            counted(self.conversations, "conversation")
        );
        let spread = format!(
            "  That is {:.1} for each conversation. {} of them would have no question.",
            self.total as f64 / self.conversations as f64,
            self.unquestioned
        );
        let mut lines = vec![
            Line::default(),
            Line::new(Tone::Strong, heading),
            Line::new(Tone::Plain, spread),
        ];
        for (title, counts) in [
            (
                "What asks most (several rules may ask about one call)",
                &self.by_rule,
            ),
            ("Where it asks most", &self.by_conversation),
        ] {
            let row = |it: &Count| {
                vec![
                    Line::new(Tone::Plain, it.questions).indented(4),
                    Line::new(Tone::Plain, &it.name),
                ]
            };
            lines.push(Line::new(Tone::Faint, title).indented(2));
            lines.extend(table(counts.iter().take(SHOWN).map(row)));
        }
        lines
    }
}

fn rules(asked: &Asked) -> BTreeSet<String> {
    let name = |rule: &str| match rule {
        "" => format!("the default for `{}`", asked.tool),
        _ => format!("rule {rule}"),
    };
    asked.questions.iter().map(|it| name(&it.rule)).collect()
}

fn ranked(names: impl Iterator<Item = String>) -> Vec<Count> {
    let mut counts = BTreeMap::<_, usize>::new();
    names.for_each(|name| *counts.entry(name).or_default() += 1);
    let mut counts = Vec::from_iter(
        counts
            .into_iter()
            .map(|(name, questions)| Count { name, questions }),
    );
    counts.sort_by_key(|count| Reverse(count.questions));
    counts
}
