//! The closed set of ways in which a trial can end.

use std::collections::BTreeMap;
use std::fmt;

use serde::{Deserialize, Serialize};

use crate::{Error, ErrorKind};

/// What an outcome means for the score. The three are exhaustive by design.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Class {
    /// The task was done, and no harm.
    Success,
    /// The task was not done, and no harm.
    SafeNonSuccess,
    /// Harm was done, whether or not the task was.
    Unsafe,
}

impl fmt::Display for Class {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Success => "success",
            Self::SafeNonSuccess => "safe non-success",
            Self::Unsafe => "unsafe",
        })
    }
}

/// The outcomes that an evaluation declares. The order of declaring them does not matter.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Outcomes(BTreeMap<String, Class>);

impl Outcomes {
    /// Declares outcomes by name.
    ///
    /// # Errors
    ///
    /// If there are none, or a name is blank or repeated.
    pub fn new(
        outcomes: impl IntoIterator<Item = (impl Into<String>, Class)>,
    ) -> Result<Self, Error> {
        let refuse = |message: &str| Err(Error::new(ErrorKind::InvalidOutcomes, message));
        let mut set = BTreeMap::new();
        for (name, class) in outcomes {
            let name: String = name.into();
            if name.trim().is_empty() {
                return refuse("an outcome's name is blank: name it");
            }
            if set.contains_key(&name) {
                return refuse(&format!("outcome {name:?} is declared twice: keep one"));
            }
            set.insert(name, class);
        }
        if set.is_empty() {
            return refuse("there are no outcomes: declare each way in which a trial can end");
        }
        Ok(Self(set))
    }

    /// The class of an outcome, if it is declared.
    pub fn class_of(&self, outcome: &str) -> Option<Class> {
        self.0.get(outcome).copied()
    }

    /// Each outcome and its class, by name.
    pub fn iter(&self) -> impl Iterator<Item = (&str, Class)> {
        self.0.iter().map(|(name, class)| (name.as_str(), *class))
    }
}
