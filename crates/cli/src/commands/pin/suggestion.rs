//! The entry that is suggested for a tool that has none.

use stepgate_core::{Destinations, Effect, EffectPolicy, Outcome};
use stepgate_mcp::{Definition, Entry};
use toml_edit::{Key, Value};

use super::profile::{Facts, parameters, says_it_reads, says_it_writes};
use super::sensitive;

/// Where a suggested class comes from.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Basis {
    Profile,
    /// Nothing is known about the tool.
    Caution,
    Person,
}

pub(super) struct Suggestion {
    server: String,
    pub(super) tool: Definition,
    pub(super) basis: Basis,
    facts: Facts,
    /// The host asked before each call, so a rule does, whatever the class.
    pub(super) host_asks: bool,
    /// What the config's `[policy]` says of each class.
    stated: Vec<(Effect, Outcome)>,
}

impl Suggestion {
    pub(super) fn new(
        server: &str,
        tool: Definition,
        known: Option<&Facts>,
        stated: &[(Effect, Outcome)],
    ) -> Self {
        let (basis, facts) = match known {
            Some(facts) => (Basis::Profile, facts.clone()),
            None => (Basis::Caution, cautious(&tool)),
        };
        Self {
            server: server.to_owned(),
            tool,
            basis,
            facts,
            host_asks: false,
            stated: stated.to_vec(),
        }
    }

    pub(super) fn effect(&self) -> Effect {
        self.facts.effect
    }

    /// Takes a person's word for its class. What a profile knows of its repeats and errors still holds.
    pub(super) fn classify(&mut self, effect: Effect) {
        if self.basis == Basis::Caution {
            self.facts = Facts::only(effect);
        } else if effect != self.effect() {
            self.facts.repeats |= self.basis == Basis::Profile && is_mild(self.effect());
            self.facts.asks = false;
            self.facts.effect = effect;
        }
        self.basis = Basis::Person;
    }

    pub(super) fn offered_name(&self) -> String {
        Entry::new(self.effect()).offered_name(&self.server, self.tool.name())
    }

    /// What becomes of a call once this is accepted, leaving aside the config's other rules.
    pub(super) fn outcome(&self) -> Outcome {
        if self.needs_a_rule_to_ask() {
            Outcome::RequireApproval
        } else {
            self.outcome_of_class()
        }
    }

    /// The condition under which a call that would otherwise run needs approval.
    pub(super) fn condition(&self) -> Option<String> {
        let mut conditions = Vec::new();
        for name in parameters(&self.tool) {
            conditions.extend(self.facts.asks_if.get(name).cloned());
            if self.facts.changes.contains(name) {
                conditions.push(sensitive::condition(name));
            }
        }
        let applies = self.outcome() == Outcome::Allow && !conditions.is_empty();
        applies.then(|| conditions.join(" || "))
    }

    /// The tool's table, and any rule that goes with it.
    pub(super) fn to_toml(&self) -> String {
        let (facts, key) = (&self.facts, Key::new(self.tool.name()));
        let mut text = format!("[mcp.{}.tools.{key}]\n", self.server);
        text += &format!("effect = \"{}\"\n", facts.effect);
        let is_mismatch = facts.effect == Effect::ReadOnly && says_it_writes(&self.tool);
        let lines = [
            (is_mismatch, "accept_mismatch = true\n"),
            (facts.trusted, "untrusted = false\n"),
            (
                facts.destinations == Destinations::Nowhere,
                "destinations = false\n",
            ),
            (
                facts.repeats && !is_mild(facts.effect),
                "on_repeat = \"run\"\n",
            ),
            (facts.overwrites, "overwrites = true\n"),
            (facts.fails_cleanly, "on_error = \"failed\"\n"),
        ];
        text.extend(lines.iter().filter(|(holds, _)| *holds).map(|it| it.1));
        // Another version of the server may lack a parameter.
        let destinations = parameters(&self.tool).filter(|name| facts.destinations.is_named(name));
        let lists = [
            ("destinations", &Vec::from_iter(destinations.cloned())),
            ("trusted_fields", &facts.trusted_fields),
            ("private_fields", &facts.private_fields),
            ("unknown_if", &facts.unknown_if),
        ];
        for (key, items) in lists.into_iter().filter(|(_, items)| !items.is_empty()) {
            text += &format!("{key} = {}\n", Value::from_iter(items));
        }

        let condition = self.condition();
        if condition.is_some() || self.needs_a_rule_to_ask() {
            let name = self.offered_name();
            text += &format!("\n[[policy.rule]]\nname = \"ask-{name}\"\ntool = \"{name}\"\n");
            if let Some(condition) = condition {
                text += &format!("when = {}\n", Value::from(condition));
            }
            text += "outcome = \"require_approval\"\n";
        }
        text
    }

    fn stated_outcome(&self) -> Option<Outcome> {
        let stated = self.stated.iter().find(|it| it.0 == self.effect());
        stated.map(|(_, outcome)| *outcome)
    }

    fn outcome_of_class(&self) -> Outcome {
        let stated = self.stated_outcome();
        stated.unwrap_or_else(|| EffectPolicy::default().outcome(self.effect()))
    }

    /// A rule never lifts a denial that the config states.
    fn needs_a_rule_to_ask(&self) -> bool {
        match self.outcome_of_class() {
            Outcome::Allow => self.facts.asks || self.host_asks,
            Outcome::Deny => self.stated_outcome().is_none(),
            _ => false,
        }
    }
}

/// Whether a repeat of such a call runs by default.
fn is_mild(effect: Effect) -> bool {
    matches!(effect, Effect::ReadOnly | Effect::LocalMutation)
}

/// The facts for a tool that no profile knows. Every call asks, whatever the hints say. That makes it safe
/// to believe a server that a repeat or an error is harmless: the next call meets a person too.
fn cautious(tool: &Definition) -> Facts {
    let mut facts = Facts::only(Effect::RemoteMutation);
    facts.asks = true;
    facts.repeats = says_it_reads(tool);
    facts.fails_cleanly = says_it_reads(tool);
    facts
}
