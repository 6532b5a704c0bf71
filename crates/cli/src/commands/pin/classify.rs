//! Entries for tools that have none.

use stepgate_core::Effect;
use stepgate_mcp::Definition;

use super::{Pinned, diff};
use crate::terminal::{self, Keyboard, Line, Signals, Tone};

const CHOICES: [(&str, Effect, &str); 4] = [
    ("r", Effect::ReadOnly, "it only reads"),
    (
        "l",
        Effect::LocalMutation,
        "it changes something here, which can be put back",
    ),
    (
        "m",
        Effect::RemoteMutation,
        "it acts on the world: sends, pays or publishes",
    ),
    ("d", Effect::Destructive, "it destroys something for good"),
];

/// A tool's table, as TOML.
pub(super) fn entry(server: &str, tool: &Definition, effect: Effect) -> String {
    let is_bare = !tool.name().is_empty()
        && tool
            .name()
            .chars()
            .all(|c| c.is_ascii_alphanumeric() || "_-".contains(c));
    // JSON's strings are TOML's too, and stay on one line.
    let key = if is_bare {
        tool.name().to_owned()
    } else {
        serde_json::Value::from(tool.name()).to_string()
    };
    let overwrites = effect == Effect::LocalMutation && tool.hint("idempotentHint") == Some(true);
    format!(
        "[mcp.{server}.tools.{key}]\neffect = \"{effect}\"\n{}",
        if overwrites {
            "overwrites = true\n"
        } else {
            ""
        }
    )
}

/// The entries that the person chooses. There is no default answer, and a request to stop keeps
/// the answers so far.
pub(super) async fn ask_about(
    all: &[Pinned],
    keyboard: &mut Keyboard,
    signals: &mut Signals,
) -> Vec<String> {
    let mut entries = Vec::new();
    let tools: Vec<_> = all
        .iter()
        .flat_map(|pinned| {
            pinned
                .unclassified
                .iter()
                .map(|tool| (&pinned.server, tool))
        })
        .collect();
    if !tools.is_empty() {
        let keys = CHOICES.map(|(key, effect, meaning)| (key, format!("{effect}: {meaning}")));
        let others = [
            ("s", "skip it, so that it is not offered".to_owned()),
            ("q", "skip the rest".to_owned()),
        ];
        terminal::tell(keys.into_iter().chain(others).map(|(key, meaning)| {
            Line::new(Tone::Command, key)
                .plain(format!("  {meaning}"))
                .indented(2)
        }));
    }
    for (number, (server, tool)) in (1..).zip(&tools) {
        let heading = Line::new(Tone::Strong, format!("{server}: {}", tool.name()))
            .faint(format!("  {number} of {}", tools.len()));
        let whole = diff::whole(tool).into_iter().map(|line| line.indented(2));
        terminal::tell([Line::default(), heading].into_iter().chain(whole));
        let prompt = Line::new(
            Tone::Plain,
            format!(
                "Its server's hints point to {}. Class? [r/l/m/d/s/q] › ",
                tool.suggested_effect()
            ),
        );
        loop {
            let answer = tokio::select! {
                answer = keyboard.ask(&prompt) => answer,
                () = signals.next() => {
                    terminal::tell([Line::default()]);
                    None
                }
            };
            let Some(answer) = answer.filter(|answer| answer != "q") else {
                return entries;
            };
            let chosen = CHOICES
                .iter()
                .find(|(key, effect, _)| answer == *key || answer == effect.as_str());
            entries.extend(chosen.map(|(_, effect, _)| entry(server, tool, *effect)));
            if chosen.is_some() || answer == "s" {
                break;
            }
        }
    }
    entries
}
