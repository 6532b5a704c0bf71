//! A request with all that follows from it and from the settings, before anything is read.

use stepgate_core::{Digest, Effect, Gate, InvalidInput, NewRun};

use crate::conversation::{Conversation, check_name};
use crate::naming::{self, CONTENT_LABEL, GROUP_LABEL, HOST_LABEL};
use crate::request::{Repeats, Request};
use crate::settings::Settings;
use crate::stage::is_lasting;

/// What admission needs to know of a tool.
#[derive(Clone, Debug)]
pub(crate) struct ToolFacts {
    pub(crate) is_mutation: bool,
    /// Whether an identical call is taken for a duplicate. Otherwise a repeat is ordinary work.
    pub(crate) has_duplicates: bool,
    pub(crate) repeats: Repeats,
}

#[derive(Debug)]
pub(crate) struct Prepared<'a> {
    pub(crate) request: &'a Request,
    pub(crate) tool: ToolFacts,
    /// The gate that has its tool.
    pub(crate) gate: Gate,
    /// If its caller runs it, the name under which the caller would hold its run.
    pub(crate) holder: Option<String>,
    /// See [`GROUP_LABEL`].
    pub(crate) group: String,
    pub(crate) content_key: String,
    /// The keyed row of its call key.
    pub(crate) key_row: Option<String>,
    /// Its run, but for the id.
    pub(crate) run: NewRun,
}

impl<'a> Prepared<'a> {
    pub(crate) fn new(
        request: &'a Request,
        gate: Gate,
        settings: &Settings,
    ) -> Result<Self, InvalidInput> {
        let (name, conversation) = (request.tool(), request.conversation.as_ref());
        let scope = conversation.map_or_else(|| settings.scope.clone(), Conversation::scope);
        let mut run = naming::requested_by(naming::new_run(name), settings.requester.as_deref());
        let (mut group, mut key_row) = (scope.clone(), None);
        if let Some(conversation) = conversation {
            run = conversation.adopt(run)?;
            if let Some(key) = &request.key {
                check_name("a call's key", key)?;
                let hash = (conversation.caller).hash([Some("key"), Some(name), Some(key)]);
                if conversation.name.is_none() {
                    group = format!("key:{hash}");
                }
                key_row = Some(format!("proxy/key/{hash}"));
            }
        }
        if let Some(host) = &request.host {
            run = run.label(HOST_LABEL, host);
        }
        let content = match settings.places_by_tool.get(name) {
            Some(place) => Digest::of(format!("{} {place}", request.args_hash).as_bytes()),
            None => request.args_hash,
        };
        let content_key = naming::content_key(&group, name, content);
        let run = (run.scope(scope).label(GROUP_LABEL, &group)).label(CONTENT_LABEL, &content_key);
        run.check()?;

        let spec = gate.tools().iter().find(|spec| spec.name() == name);
        // A tool that is not offered any more may have been anything.
        let effect = spec.map_or(Effect::Destructive, |spec| spec.effect());
        let own_repeats = settings.repeats_by_tool.get(name);
        let repeats = *own_repeats.unwrap_or(&settings.repeats);
        let is_compared = is_lasting(effect) || (effect.is_mutation() && own_repeats.is_some());
        let tool = ToolFacts {
            is_mutation: effect.is_mutation(),
            has_duplicates: is_compared && !repeats.are_ordinary && !repeats.window.is_zero(),
            repeats,
        };
        Ok(Self {
            request,
            tool,
            gate: if request.may_start {
                gate
            } else {
                gate.starting_nothing()
            },
            holder: None,
            group,
            content_key,
            key_row,
            run,
        })
    }

    /// Whether no other call is in its group.
    pub(crate) fn stands_alone(&self) -> bool {
        let conversation = self.request.conversation.as_ref();
        self.key_row.is_some() && conversation.is_some_and(|it| it.name.is_none())
    }
}
