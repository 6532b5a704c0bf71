//! Identifiers of runs, calls and approvals.

use std::fmt;
use std::str::FromStr;
use std::sync::Arc;

use super::{Digest, check_name, text_serde};
use crate::{Error, InvalidInput};

/// Names a run: 1 to 128 ASCII letters, digits or `-_.:`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct RunId(Arc<str>);

impl RunId {
    /// Checks an id of the caller's choice.
    pub fn new(id: impl AsRef<str>) -> Result<Self, InvalidInput> {
        check_name("run id", id.as_ref(), "-_.:", 128)?;
        Ok(Self(id.as_ref().into()))
    }

    /// An id that no run has.
    pub fn random() -> Result<Self, Error> {
        Ok(Self(random_token()?.into()))
    }

    pub(crate) fn derived_from(digest: Digest) -> Self {
        Self(format!("{digest:.20}").into())
    }

    /// The id as text.
    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl fmt::Display for RunId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.0)
    }
}

impl FromStr for RunId {
    type Err = InvalidInput;

    fn from_str(text: &str) -> Result<Self, InvalidInput> {
        Self::new(text)
    }
}

text_serde!(RunId);

/// Eighty random bits in hexadecimal.
pub(crate) fn random_token() -> Result<String, Error> {
    let mut bytes = [0; 32];
    getrandom::fill(&mut bytes)
        .map_err(|error| Error::Internal(format!("the system gave no random numbers: {error}")))?;
    Ok(format!("{:.20}", Digest::from_bytes(bytes)))
}

/// Declares an id that is a place within a step, which makes it unique in its run and the same
/// on every load.
macro_rules! step_scoped_id {
    ($(#[$meta:meta])* $name:ident, $prefix:literal) => {
        $(#[$meta])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub struct $name {
            step: usize,
            index: usize,
        }

        impl $name {
            pub(crate) fn new(step: usize, index: usize) -> Self {
                Self { step, index }
            }

            /// The index of the step that it belongs to.
            pub fn step(self) -> usize {
                self.step
            }

            /// Its place within that step, from zero.
            pub fn index(self) -> usize {
                self.index
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                write!(f, "{}{}_{}", $prefix, self.step, self.index)
            }
        }

        impl FromStr for $name {
            type Err = InvalidInput;

            fn from_str(text: &str) -> Result<Self, InvalidInput> {
                let parse = || {
                    let (step, index) = text.strip_prefix($prefix)?.split_once('_')?;
                    Some(Self::new(step.parse().ok()?, index.parse().ok()?))
                };
                parse().ok_or_else(|| {
                    InvalidInput::new(format!("expected an id such as {}3_0", $prefix))
                })
            }
        }

        text_serde!($name);
    };
}

step_scoped_id! {
    /// Names a call within its run, as in `call_3_0`. The runtime mints it: a model's own ids may
    /// be blank or repeat.
    CallId, "call_"
}

step_scoped_id! {
    /// Names an approval within its run, as in `ap_3_0`.
    ApprovalId, "ap_"
}
