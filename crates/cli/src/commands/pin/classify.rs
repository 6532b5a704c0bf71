//! `--interactive`: one question for each tool that has no entry.

use stepgate_core::Effect;
use stepgate_mcp::Definition;

use super::diff;
use super::person::Person;
use super::profile::{says_it_reads, says_it_writes};
use super::suggestion::{Basis, Suggestion};
use super::survey::Survey;
use crate::terminal::{self, Line, Tone, section};

const CLASSES: [(&str, Effect, &str); 4] = [
    ("r", Effect::ReadOnly, "it only reads"),
    (
        "l",
        Effect::LocalMutation,
        "it changes something on this machine, and that can be undone",
    ),
    (
        "m",
        Effect::RemoteMutation,
        "it acts on the world: sends, pays or publishes",
    ),
    ("d", Effect::Destructive, "it destroys something for good"),
];

/// What a person says of a tool.
#[derive(Clone, Copy)]
pub(super) enum Choice {
    Class(Effect),
    Skip,
}

impl Choice {
    pub(super) fn parse(word: &str) -> Option<Self> {
        if word == "s" || word == "skip" {
            return Some(Self::Skip);
        }
        let mut classes = CLASSES.into_iter();
        let (_, effect, _) = classes.find(|(key, it, _)| word == *key || word == it.as_str())?;
        Some(Self::Class(effect))
    }
}

/// What each answer means.
pub(super) fn legend() -> Vec<Line> {
    let classes = CLASSES.map(|(key, effect, meaning)| (key, format!("{effect}: {meaning}")));
    let skip = (
        "s",
        "skip it, so that it is not offered or suggested again".to_owned(),
    );
    let keys = classes.into_iter().chain([skip]);
    keys.map(|(key, meaning)| key_line(key, &meaning)).collect()
}

pub(super) fn key_line(key: &str, meaning: &str) -> Line {
    let key = Line::new(Tone::Command, key).indented(2);
    key.plain(format!("  {meaning}"))
}

/// Asks about each suggestion, and keeps those that get a class. If the person stops, the answers so far
/// are kept.
pub(super) async fn ask_about_each(surveys: &mut [Survey], person: &mut Person) {
    let mut listings = Vec::from_iter(surveys.iter_mut().flat_map(|it| &mut it.listings));
    let mut open = Vec::new();
    for (place, listing) in listings.iter_mut().enumerate() {
        open.extend(listing.suggestions.drain(..).map(|it| (place, it)));
    }
    let total = open.len();
    if total > 0 {
        terminal::tell(legend());
        terminal::tell([key_line("q", "leave the rest for later")]);
    }
    for (number, (place, mut suggestion)) in (1..).zip(open) {
        let (listing, tool) = (&mut listings[place], &suggestion.tool);
        let heading = Line::new(Tone::Strong, format!("{}: {}", listing.server, tool.name()))
            .faint(format!("  {number} of {total}"));
        terminal::tell_after_gap(section(heading, 2, diff::whole(tool)));
        let Some(choice) = ask_about(&suggestion, person).await else {
            return;
        };
        match choice {
            Choice::Class(effect) => {
                suggestion.classify(effect);
                listing.suggestions.push(suggestion);
            }
            Choice::Skip => listing.skipped.push(suggestion.tool.name().to_owned()),
        }
    }
}

/// Only a profile's class is a default answer.
async fn ask_about(suggestion: &Suggestion, person: &mut Person) -> Option<Choice> {
    let default = (suggestion.basis == Basis::Profile).then(|| suggestion.effect());
    let advice = match default {
        Some(effect) => format!("Enter takes its profile's {effect}. "),
        None => hints(&suggestion.tool).to_owned(),
    };
    loop {
        let answer = person.ask(&format!("{advice}Class? [r/l/m/d/s/q]")).await?;
        let default = default.filter(|_| answer.is_empty()).map(Choice::Class);
        if let Some(choice) = default.or_else(|| Choice::parse(&answer)) {
            return Some(choice);
        }
    }
}

fn hints(tool: &Definition) -> &'static str {
    if says_it_reads(tool) {
        "Its server says that it only reads. "
    } else if tool.hint("destructiveHint") == Some(true) {
        "Its server says that it may destroy something. "
    } else if says_it_writes(tool) {
        "Its server says that it changes something. "
    } else {
        ""
    }
}
