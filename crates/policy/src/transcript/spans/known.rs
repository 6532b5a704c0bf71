//! The calls that a conversation's spans have shown so far, and how a span's call is found among them.
//!
//! One call is in the model's output, in its tool's span, and in every later input. Any of those may be
//! missing, or there twice, or lack the call's id. And some servers give every call the same id.

use std::collections::{HashMap, HashSet};

use stepgate_core::Digest;

use crate::transcript::object::canonical;
use crate::transcript::piece::Request;

#[derive(Default)]
pub(super) struct Known {
    pub(super) calls: Vec<Call>,
    /// The places in `calls`, in order.
    places: HashMap<Key, Vec<usize>>,
}

pub(super) struct Call {
    pub(super) request: Request,
    /// The request to the model that had it as its output.
    pub(super) asked: Option<Origin>,
    /// Its tool's span.
    pub(super) made: Option<Origin>,
    pub(super) has_result: bool,
}

/// Where in the conversation a span is.
#[derive(Clone, Default)]
pub(super) struct Origin {
    pub(super) trace: Option<String>,
    /// A hash of the span's input, or for a tool's span of the latest input before it.
    pub(super) input: Option<Digest>,
}

#[derive(Clone, PartialEq, Eq, Hash)]
enum Key {
    Id(String, String),
    Arguments(String, String),
    Tool(String),
}

impl Key {
    fn by_id(call: &Request) -> Option<Self> {
        Some(Self::Id(call.tool.clone(), call.id.clone()?))
    }

    fn by_arguments(call: &Request) -> Self {
        Self::Arguments(call.tool.clone(), canonical(&call.args))
    }
}

/// The calls that one span's messages have been matched with. None is matched twice.
#[derive(Default)]
pub(super) struct Matched {
    pub(super) places: HashSet<usize>,
    /// How far each list has been searched, for a call with an id and for one without.
    searched: HashMap<(Key, bool), usize>,
}

/// How many of the latest calls a model's output or a tool's span is compared with.
const RECENT: usize = 1024;

impl Known {
    pub(super) fn add(&mut self, request: Request) -> usize {
        let place = self.calls.len();
        let keys = [Key::by_arguments(&request), Key::Tool(request.tool.clone())];
        for key in keys.into_iter().chain(Key::by_id(&request)) {
            self.places.entry(key).or_default().push(place);
        }
        self.calls.push(Call {
            request,
            asked: None,
            made: None,
            has_result: false,
        });
        place
    }

    /// Gives the call at `place` the id that a later span has for it, if it has none.
    pub(super) fn name(&mut self, place: usize, later: &Request) {
        let id = &mut self.calls[place].request.id;
        if let Some(key) = Key::by_id(later).filter(|_| id.is_none()) {
            id.clone_from(&later.id);
            self.places.entry(key).or_default().push(place);
        }
    }

    /// The earliest call that `call`, which is in a span's input, may be.
    pub(super) fn in_input(&self, call: &Request, matched: &mut Matched) -> Option<usize> {
        let mut keys = Key::by_id(call)
            .into_iter()
            .chain([Key::by_arguments(call)]);
        keys.find_map(|key| {
            let places = self.places.get(&key)?;
            let next = matched
                .searched
                .entry((key, call.id.is_some()))
                .or_default();
            let is_free = |it: &usize| !matched.places.contains(it) && self.may_be(*it, call);
            *next += places[*next..].iter().take_while(|it| !is_free(it)).count();
            places.get(*next).copied()
        })
    }

    /// The call that a model's output repeats. Its tool's span may have ended first, or a framework and
    /// the vendor's library may each have a span for one request.
    pub(super) fn in_output(
        &self,
        call: &Request,
        origin: &Origin,
        matched: &Matched,
    ) -> Option<usize> {
        let is_repeated = |place: &usize| match &self.calls[*place] {
            _ if matched.places.contains(place) => false,
            Call {
                asked: None,
                made: Some(made),
                ..
            } => made.trace == origin.trace,
            Call {
                asked: Some(asked),
                request,
                ..
            } => {
                let signs = [
                    call.id.is_some() && call.id == request.id,
                    asked.trace == origin.trace,
                    asked.input.is_some() && asked.input == origin.input,
                ];
                signs.iter().filter(|it| **it).count() > 1
            }
            // Only an input has had it, which a slow span's output may still repeat.
            Call { request, .. } => call.id.is_some() && call.id == request.id,
        };
        let alike = self
            .latest(call, Some(Key::by_arguments(call)))
            .find(is_repeated);
        alike.or_else(|| {
            let mut same_id = self.latest(call, Key::by_id(call)).filter(is_repeated);
            same_id.find(|place| self.calls[*place].asked.is_none())
        })
    }

    /// The call that a tool's span is of. An MCP client and its server each have a span for one call.
    pub(super) fn executed(&self, call: &Request, origin: &Origin) -> Option<usize> {
        let unmade = |key| {
            let places = self.latest(call, key);
            let places = places.filter(|place| self.calls[*place].made.is_none());
            // Those that were asked for together are usually made in order.
            let input = |place: usize| self.calls[place].asked.as_ref().map(|it| it.input);
            places.reduce(|last, it| if input(it) == input(last) { it } else { last })
        };
        let is_repeated = |place: &usize| {
            let known = &self.calls[*place];
            let made = known.made.as_ref().filter(|it| it.trace == origin.trace);
            (made.is_some() && call.id.is_some() && call.id == known.request.id)
                || (known.asked.is_some() && made.is_some_and(|it| it.input == origin.input))
        };
        let alike = || Some(Key::by_arguments(call));
        (unmade(Key::by_id(call)).or_else(|| unmade(alike())))
            .or_else(|| self.latest(call, alike()).find(is_repeated))
            .or_else(|| unmade(Some(Key::Tool(call.tool.clone()))))
    }

    /// The recent calls under `key` whose ids do not rule out `call`, the latest first.
    fn latest(&self, call: &Request, key: Option<Key>) -> impl Iterator<Item = usize> {
        let places = key
            .and_then(|key| self.places.get(&key))
            .into_iter()
            .flatten();
        (places.rev().take(RECENT).copied()).filter(|place| self.may_be(*place, call))
    }

    fn may_be(&self, place: usize, call: &Request) -> bool {
        let known = &self.calls[place].request.id;
        known.is_none() || call.id.is_none() || *known == call.id
    }
}
