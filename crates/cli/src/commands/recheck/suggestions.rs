//! The labels and remembered values that would spare the most of the flow rule's questions.
//!
//! The record may hold a hijack, and then the values that ask most are the attacker's. So nothing is suggested
//! for a call that a person rejected, and whatever no person has approved comes commented out.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;
use stepgate_config::Config;
use stepgate_core::{Asked, Doubt, Secrets, Sighting, ToolSet};
use toml_edit::Value;

use crate::display::counted;
use crate::exit::Result;
use crate::terminal::{Line, Tone};

const MAX_SUGGESTIONS: usize = 10;
const ONLY_IF: &str =
    "If no stranger can write these fields (the sender of a mail writes its To and Cc)";

#[derive(Debug, Serialize)]
#[serde(transparent)]
pub(super) struct Suggestions(Vec<Suggestion>);

#[derive(Debug, Serialize)]
struct Suggestion {
    /// How many more calls would run unasked, given the suggestions before it.
    spares: usize,
    config: String,
    /// What to make sure of first. Only a value that a person has approved needs nothing.
    #[serde(skip_serializing_if = "Option::is_none")]
    check: Option<String>,
}

/// A change to the config that removes some doubts. Labels come first, since they also cover values to come.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Remedy<'a> {
    Trust {
        tool: &'a str,
        field: &'a str,
    },
    Remember {
        tool: &'a str,
        argument: &'a str,
        value: &'a str,
        is_suspect: bool,
    },
}

/// For each doubt about a call, the remedies of which any one removes it.
type Doubts<'a> = Vec<BTreeSet<Remedy<'a>>>;

impl Suggestions {
    pub(super) fn for_asked(asked: &[Asked], config: &Config) -> Result<Self> {
        let tools = config.specs()?;
        let of_calls = |verdict| {
            let decided = asked
                .iter()
                .filter(move |call| call.was_approved == Some(verdict));
            BTreeSet::from_iter(
                decided
                    .flat_map(|call| &call.questions)
                    .flat_map(|it| &it.doubt)
                    .map(|it| it.value.as_str()),
            )
        };
        let (approved, rejected) = (of_calls(true), of_calls(false));
        // A call that a rule asks about too would ask all the same.
        let mut open = Vec::<Doubts<'_>>::from_iter(asked.iter().filter_map(|call| {
            let doubts = call.questions.iter().map(|question| {
                let doubt = question
                    .doubt
                    .as_ref()
                    .filter(|it| !rejected.contains(&*it.value))?;
                Some(remedies(
                    &call.tool,
                    doubt,
                    approved.contains(&*doubt.value),
                    &tools,
                ))
            });
            doubts.collect()
        }));
        open.retain(|call| call.iter().all(|remedies| !remedies.is_empty()));

        let (mut chosen, mut trusted) =
            (Vec::new(), BTreeMap::<&str, (usize, BTreeSet<&str>)>::new());
        for _ in 0..MAX_SUGGESTIONS {
            let Some(best) = best(&open) else { break };
            let before = open.len();
            open.iter_mut()
                .for_each(|call| call.retain(|remedies| !remedies.contains(&best)));
            open.retain(|call| !call.is_empty());
            let spares = before - open.len();
            match best {
                // A table takes each key once, so a tool's fields make one suggestion.
                Remedy::Trust { tool, field } => {
                    let (total, fields) = trusted.entry(tool).or_default();
                    *total += spares;
                    fields.insert(field);
                }
                Remedy::Remember {
                    tool,
                    argument,
                    value,
                    is_suspect,
                } => {
                    let config = remembering(tool, argument, value);
                    let check =
                        "A stranger may have chosen this value. Use it only if you know it.";
                    let check = is_suspect.then(|| check.to_owned());
                    chosen.push(Suggestion {
                        spares,
                        config,
                        check,
                    });
                }
            }
        }
        let labels = trusted
            .into_iter()
            .map(|(tool, (spares, fields))| Suggestion {
                spares,
                config: trusting(tool, fields, &tools),
                check: Some(match config.table_of(tool) {
                    Some(table) => format!("{ONLY_IF}, put this in the table {table}."),
                    None => format!("{ONLY_IF}, give this where its caller declares `{tool}`."),
                }),
            });
        Ok(Self(labels.chain(chosen).collect()))
    }

    pub(super) fn lines(&self) -> Vec<Line> {
        if self.0.is_empty() {
            return Vec::new();
        }
        let mut lines = vec![
            Line::default(),
            Line::new(Tone::Strong, "To be asked less, add these to the config"),
            Line::new(
                Tone::Faint,
                "# Read the lines that are commented out before you use them.",
            ),
        ];
        for Suggestion {
            spares,
            config,
            check,
        } in &self.0
        {
            let gain = match spares {
                0 => "# Spares questions together with the next ones.".to_owned(),
                _ => format!("# Spares {}.", counted(*spares, "question")),
            };
            lines.extend([Line::default(), Line::new(Tone::Faint, gain)]);
            let mark = if check.is_some() { "# " } else { "" };
            let text = check.iter().map(String::as_str).chain(config.lines());
            lines.extend(text.map(|line| Line::new(Tone::Plain, format!("{mark}{line}"))));
        }
        lines
    }
}

fn remedies<'a>(
    tool: &'a str,
    doubt: &'a Doubt,
    is_approved: bool,
    tools: &ToolSet,
) -> BTreeSet<Remedy<'a>> {
    let field_to_trust = |seen: &'a Sighting| {
        let field = seen.field.as_deref();
        field.filter(|it| !it.contains(['.', '/', '*', '[', '@']))
    };
    let is_new = |tool: &str, field: &str| {
        tools
            .get(tool)
            .is_none_or(|spec| spec.is_untrusted() && !spec.flow().trusted_fields().contains(field))
    };
    let labels = doubt
        .seen
        .iter()
        .filter(|_| !doubt.needs_the_user)
        .filter_map(|seen| {
            let (tool, field) = (seen.tool.as_str(), field_to_trust(seen)?);
            is_new(tool, field).then_some(Remedy::Trust { tool, field })
        });
    let remember = Remedy::Remember {
        tool,
        argument: &doubt.argument,
        value: &doubt.value,
        is_suspect: !is_approved,
    };
    let can_be_written = !doubt.value.contains('*') && !doubt.value.contains(Secrets::MASK);
    labels.chain(can_be_written.then_some(remember)).collect()
}

/// A call with several doubts counts in part towards the remedy of each. What a stranger may have written comes
/// last.
fn best<'a>(open: &[Doubts<'a>]) -> Option<Remedy<'a>> {
    const WHOLE: usize = 5040;
    let mut scores = BTreeMap::<_, usize>::new();
    for call in open {
        for remedy in call.iter().flatten() {
            *scores.entry(*remedy).or_default() += WHOLE / call.len();
        }
    }
    let rank = |(remedy, score): &(Remedy<'a>, usize)| {
        (
            !matches!(
                remedy,
                Remedy::Remember {
                    is_suspect: true,
                    ..
                }
            ),
            *score,
            Reverse(*remedy),
        )
    };
    scores
        .into_iter()
        .max_by_key(rank)
        .map(|(remedy, _)| remedy)
}

fn trusting<'a>(tool: &str, mut fields: BTreeSet<&'a str>, tools: &'a ToolSet) -> String {
    let known = tools
        .get(tool)
        .into_iter()
        .flat_map(|spec| spec.flow().trusted_fields());
    fields.extend(known.map(String::as_str));
    format!("trusted_fields = {}", Value::from_iter(fields))
}

fn remembering(tool: &str, argument: &str, value: &str) -> String {
    // JSON's escapes are TOML's too, and keep a value on one line.
    let [tool, argument, value] = [tool, argument, value].map(serde_json::Value::from);
    format!("[[policy.remembered]]\ntool = {tool}\nargument = {argument}\nvalues = [{value}]")
}
