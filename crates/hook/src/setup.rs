//! What a hook is given by the program that runs it.

use std::path::{Path, PathBuf};
use std::time::Duration;

use stepgate_core::{BoxError, GateBuilder, async_trait};
use stepgate_plan::Verifier;

use crate::places::Places;
use crate::{Gateway, Host, Rules, Variables};

/// The settings of a hook.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Settings {
    /// How long a call waits for a person.
    pub hold: Duration,
    /// The folders beside the project that the agent may work in.
    pub folders: Vec<PathBuf>,
    /// More names of generated files and folders, as globs.
    pub disposable: Vec<String>,
    /// The files and folders that the agent must not change, beside the hosts' settings.
    pub guarded: Vec<PathBuf>,
    /// The rules. A server applies its own, and these then only say which results hold secrets.
    pub rules: Rules,
    /// With a server, the rules that only this machine has. What they find is sent along with each call.
    pub local_rules: Rules,
    /// How often a failed check sends the agent back before the person is told.
    pub max_returns: u32,
    /// What the person is told once in each session.
    pub notice: Option<String>,
}

impl Settings {
    /// The default settings, with these rules.
    pub fn new(rules: Rules) -> Self {
        Self {
            hold: Duration::from_secs(600),
            folders: Vec::new(),
            disposable: Vec::new(),
            guarded: Vec::new(),
            rules,
            local_rules: Rules::default(),
            max_returns: 3,
            notice: None,
        }
    }

    /// The places of a session that began in `start`. Every host's settings are guarded.
    pub(crate) fn places(&self, project: &Path, start: &Path, variables: &Variables) -> Places {
        let of_hosts = Host::ALL.map(|host| host.settings_files(&[project, start], variables));
        let guarded = [self.guarded.clone(), of_hosts.concat()].concat();
        Places::new(project, &self.folders, &guarded, variables)
    }
}

/// The parts of a hook that take time to build. Each is asked for only by an event that needs it.
#[async_trait]
pub trait Setup: Sync {
    /// The gate. If it is in this process, it applies `rules`.
    async fn gateway(&self, rules: &Rules) -> Result<Gateway, BoxError>;

    /// The checks and protected files, if there are any, for the project as it is checked out at `top`.
    /// Unless they are `to_run`, only their workspace is used.
    fn verifier(&self, top: &Path, to_run: bool) -> Result<Option<Verifier>, BoxError>;

    /// A gate for one round of checks, which keeps nothing. It limits what a judge may cost.
    async fn gate_for_checks(&self) -> Result<GateBuilder, BoxError>;
}
