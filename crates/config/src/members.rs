//! `[policy.groups]` as it is now. Every process reads it again when it changes, so that all agree on whose vote counts.

use std::path::PathBuf;
use std::sync::{Arc, Mutex, PoisonError};

use stepgate_core::Groups;

use crate::stamps::Stamps;
use crate::{Config, custody};

pub(crate) struct Members {
    path: PathBuf,
    /// The config's files when they were last read, and the groups of the last config that could be used.
    known: Mutex<(Option<Stamps>, Arc<Groups>)>,
}

impl Members {
    pub(crate) fn of(config: &Config) -> Self {
        Self {
            path: config.path().to_owned(),
            known: Mutex::new((None, config.groups().into())),
        }
    }

    pub(crate) fn now(&self) -> Arc<Groups> {
        let mut known = self.known.lock().unwrap_or_else(PoisonError::into_inner);
        if known.0.as_ref().is_none_or(Stamps::have_changed) {
            known.0 = Some(Stamps::of_config(&self.path));
            let is_ours = custody::exposure(&self.path).is_none();
            if is_ours && let Ok(config) = Config::load(&self.path) {
                Arc::make_mut(&mut known.1).extend(config.groups());
            }
        }
        known.1.clone()
    }
}
