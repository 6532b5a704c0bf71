//! Puts tool calls together from their pieces, without parsing their arguments.

use std::collections::{HashMap, HashSet};

use serde::de::IgnoredAny;
use stepgate_core::ProposedCall;
use stepgate_http::adapter::{Arguments, Fields, proposed_call};

use crate::chat::opaque::Extras;

/// A reply's calls, in the order in which they began.
#[derive(Default)]
pub(super) struct Calls {
    calls: Vec<Call>,
    /// The place in `calls` of the newest call under each of the server's indexes.
    places: HashMap<u64, usize>,
    /// How many bytes the pieces have added.
    pub(super) bytes: usize,
}

#[derive(Default)]
struct Call {
    id: String,
    name: String,
    args: Arguments,
    extras: Extras,
}

impl Calls {
    pub(super) fn add_whole(&mut self, fields: &Fields<'_>) -> serde_json::Result<()> {
        let mut call = Call::read(fields)?;
        call.extras.add_from(fields)?;
        self.calls.push(call);
        Ok(())
    }

    pub(super) fn add_piece(&mut self, fields: &Fields<'_>) -> serde_json::Result<()> {
        let piece = Call::read(fields)?;
        let index = fields.get::<u64>("index")?;
        let latest = match index {
            Some(index) => self.places.get(&index).copied(),
            None => self.calls.len().checked_sub(1),
        };
        let place = latest
            .filter(|&place| self.calls[place].goes_on_with(&piece, index.is_some()))
            .unwrap_or_else(|| {
                self.calls.push(Call::default());
                self.bytes += size_of::<Call>() + piece.id.len();
                self.calls.len() - 1
            });
        self.places.extend(index.map(|index| (index, place)));

        let call = &mut self.calls[place];
        if call.id.is_empty() {
            call.id = piece.id;
        }
        // Some servers repeat the name in every piece.
        if call.name != piece.name {
            call.name += &piece.name;
            self.bytes += piece.name.len();
        }
        call.args.push(piece.args.joined());
        self.bytes += piece.args.joined().len() + fields.bytes(Extras::wants);
        call.extras.add_from(fields)
    }

    /// The server's ids may be blank or repeat, so one is kept only if `message` refers to it.
    pub(super) fn finish(self, message: &Extras, issuer: &str) -> Vec<ProposedCall> {
        let cited: HashSet<_> = message.cited_ids().filter(|id| !id.is_empty()).collect();
        let propose = |mut call: Call| {
            if cited.contains(call.id.as_str()) {
                call.extras.keep_call_id(call.id);
            }
            proposed_call(call.name, call.args.finish()).with_opaque(call.extras.seal(issuer))
        };
        self.calls.into_iter().map(propose).collect()
    }
}

impl Call {
    fn read(fields: &Fields<'_>) -> serde_json::Result<Self> {
        let function: Fields<'_> = fields.or_default("function")?;
        let mut args = Arguments::default();
        args.push(&function.arguments("arguments")?);
        Ok(Self {
            id: fields.word("id"),
            name: function.or_default("name")?,
            args,
            extras: Extras::default(),
        })
    }

    /// Whether `piece` continues this call. The index should decide that, but some servers send none,
    /// and some send zero for every call.
    fn goes_on_with(&self, piece: &Self, is_indexed: bool) -> bool {
        if piece.name.is_empty() || self.name.is_empty() {
            return true;
        }
        if !self.id.is_empty() && !piece.id.is_empty() {
            return self.id == piece.id;
        }
        let fills_in = self.args.is_stand_in() && !piece.args.is_stand_in();
        let starts_afresh =
            piece.name != self.name || (piece.args.joined().starts_with('{') && !fills_in);
        is_indexed && !(starts_afresh && self.has_whole_args())
    }

    fn has_whole_args(&self) -> bool {
        let args = self.args.joined();
        args.trim_end().ends_with('}') && serde_json::from_str::<IgnoredAny>(args).is_ok()
    }
}
