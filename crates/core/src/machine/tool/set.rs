//! The tools on offer in a run, as one value that its journal names by hash.

use std::sync::{Arc, LazyLock};

use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::{Digest, Secrets, ToolSpec};

/// Tool specs in order, with their hashes worked out once. Cloning is cheap.
///
/// An event holds only the set's hash, and a store holds each spec once however many runs offer
/// it. So a set that was merely [decoded](crate::journal::Entry::decode) has no specs; one that
/// came through a [`Reader`](crate::Reader) or a gate has them all.
#[derive(Clone, Debug)]
pub struct ToolSet(Arc<Members>);

#[derive(Debug)]
struct Members {
    digest: Digest,
    specs: Vec<ToolSpec>,
    digests: Vec<Digest>,
    secrets: Secrets,
}

impl ToolSet {
    /// The specs, in order.
    pub fn specs(&self) -> &[ToolSpec] {
        &self.0.specs
    }

    /// The spec of the tool that has this name.
    pub fn get(&self, name: &str) -> Option<&ToolSpec> {
        self.find(name).map(|(spec, _)| spec)
    }

    /// A hash of the specs' hashes, in order.
    pub fn digest(&self) -> Digest {
        self.0.digest
    }

    /// The fields that any of the tools marks as secret.
    pub fn secrets(&self) -> &Secrets {
        &self.0.secrets
    }

    pub(crate) fn lacks_specs(&self) -> bool {
        self.specs().is_empty() && *self != Self::default()
    }

    pub(crate) fn find(&self, name: &str) -> Option<(&ToolSpec, Digest)> {
        self.members().find(|(spec, _)| spec.name() == name)
    }

    pub(crate) fn members(&self) -> impl Iterator<Item = (&ToolSpec, Digest)> {
        self.0.specs.iter().zip(self.0.digests.iter().copied())
    }

    pub(crate) fn only(&self, wanted: impl Fn(&str) -> bool) -> Self {
        let kept = || self.specs().iter().filter(|spec| wanted(spec.name()));
        if kept().count() == self.specs().len() {
            return self.clone();
        }
        kept().cloned().collect()
    }
}

impl FromIterator<ToolSpec> for ToolSet {
    fn from_iter<I: IntoIterator<Item = ToolSpec>>(specs: I) -> Self {
        let specs: Vec<_> = specs.into_iter().collect();
        let digests: Vec<_> = specs.iter().map(ToolSpec::digest).collect();
        let mut fields: Vec<&[u8]> = vec![b"stepgate.tools.1"];
        fields.extend(digests.iter().map(|digest| digest.as_bytes().as_slice()));
        Self(Arc::new(Members {
            digest: Digest::of_fields(&fields),
            secrets: specs
                .iter()
                .flat_map(|spec| spec.secrets().names())
                .collect(),
            specs,
            digests,
        }))
    }
}

impl Default for ToolSet {
    fn default() -> Self {
        static EMPTY: LazyLock<ToolSet> = LazyLock::new(|| ToolSet::from_iter([]));
        EMPTY.clone()
    }
}

impl PartialEq for ToolSet {
    fn eq(&self, other: &Self) -> bool {
        self.digest() == other.digest()
    }
}

impl Eq for ToolSet {}

impl Serialize for ToolSet {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.digest().serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for ToolSet {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Ok(Self(Arc::new(Members {
            digest: Digest::deserialize(deserializer)?,
            specs: Vec::new(),
            digests: Vec::new(),
            secrets: Secrets::default(),
        })))
    }
}
