//! One check, of any kind of adapter.

use stepgate_core::model::{Capability, Declaration, ModelInfo};

use crate::fault::Checked;
use crate::{CheckReport, Group, Means, Outcome};

/// An agent can work without these.
const OPTIONAL: [Capability; 4] = [
    Capability::SeveralCalls,
    Capability::StructuredOutput,
    Capability::Streaming,
    Capability::Usage,
];

/// `Staged` and `Live` are the bodies that its kind of adapter has for fakes and for the real thing.
pub(crate) struct Check<Staged, Live> {
    name: &'static str,
    claim: &'static str,
    /// What it proves besides its group's capability.
    pub(crate) capability: Option<Capability>,
    pub(crate) body: Body<Staged, Live>,
}

pub(crate) enum Body<Staged, Live> {
    Declared(DeclaredBody),
    Staged(Staged),
    Live(Live),
}

type DeclaredBody = fn(&ModelInfo, &Declaration) -> Checked;

impl<Staged, Live> Check<Staged, Live> {
    const fn new(name: &'static str, claim: &'static str, body: Body<Staged, Live>) -> Self {
        Self {
            name,
            claim,
            capability: None,
            body,
        }
    }

    pub(crate) const fn declared(
        name: &'static str,
        claim: &'static str,
        body: DeclaredBody,
    ) -> Self {
        Self::new(name, claim, Body::Declared(body))
    }

    pub(crate) const fn staged(name: &'static str, claim: &'static str, body: Staged) -> Self {
        Self::new(name, claim, Body::Staged(body))
    }

    pub(crate) const fn live(name: &'static str, claim: &'static str, body: Live) -> Self {
        Self::new(name, claim, Body::Live(body))
    }

    pub(crate) const fn proving(mut self, capability: Capability) -> Self {
        self.capability = Some(capability);
        self
    }

    /// Whether `name` is its id or its group's name.
    pub(crate) fn is_called(&self, group: Group, name: &str) -> bool {
        name == group.as_str() || name == self.id(group)
    }

    pub(crate) fn report(&self, group: Group, outcome: Outcome) -> CheckReport {
        let capability = self.capability.or(group.capability());
        CheckReport {
            id: self.id(group),
            claim: self.claim,
            means: match self.body {
                Body::Declared(_) => Means::Declaration,
                Body::Staged(_) => Means::Stage,
                Body::Live(_) => Means::Live,
            },
            required: capability.is_none_or(|capability| !OPTIONAL.contains(&capability)),
            outcome,
        }
    }

    fn id(&self, group: Group) -> String {
        format!("{group}.{}", self.name)
    }
}
