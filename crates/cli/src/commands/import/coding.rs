//! The calls of session logs, in the hook's vocabulary.

use std::path::PathBuf;

use stepgate_config::Config;
use stepgate_core::{InvalidInput, PastCall, ToolSpec};
use stepgate_hook::{PastSession, Settings, Variables, vocabulary};
use stepgate_policy::transcript::{LoggedCall, Translator};

use crate::commands::hook;
use crate::exit::Result;

pub(super) struct AsTheHook {
    settings: Settings,
    variables: Variables,
    /// The folder of a session whose log names none.
    here: PathBuf,
}

impl AsTheHook {
    pub(super) fn under(config: &Config) -> Result<Self> {
        Ok(Self {
            settings: config.hook_settings()?,
            variables: hook::variables(),
            here: std::env::current_dir()?,
        })
    }
}

/// The variables may hold secrets.
impl std::fmt::Debug for AsTheHook {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("AsTheHook").finish_non_exhaustive()
    }
}

impl Translator for AsTheHook {
    fn host_label(&self) -> &str {
        vocabulary::HOST_LABEL
    }

    fn translate(&self, call: &LoggedCall<'_>) -> Result<(ToolSpec, PastCall), InvalidInput> {
        let whole = |folder: Option<&str>| {
            folder.map_or_else(|| self.here.clone(), |it| self.here.join(it))
        };
        let session = PastSession {
            host: call.host.parse().map_err(InvalidInput::new)?,
            start: &whole(call.first_folder),
            settings: &self.settings,
            variables: &self.variables,
        };
        Ok(session.call(&whole(call.folder), call.tool, call.args, call.result))
    }
}
