//! Having a command that keeps running take up its config's files when they change.

use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use stepgate_config::{Config, Database, Stamps};

use crate::exit::{Failure, Result};

/// A change is taken up once two looks in a row have found the same. A file that an editor has written
/// only in part may be a valid config that lacks rules.
const LOOK_EVERY: Duration = Duration::from_millis(250);

pub(crate) struct Changes<'a> {
    /// The config that the command started with.
    first: &'a Config,
    database: &'a Database,
    /// The files as they were last read.
    read: Stamps,
    /// The same, but only once the command has acted on what was read.
    settled: Arc<Mutex<Stamps>>,
}

impl<'a> Changes<'a> {
    /// `stamps` were taken before `first` was read.
    pub(crate) fn of(first: &'a Config, database: &'a Database, mut stamps: Stamps) -> Self {
        stamps.add(first.files());
        Self {
            first,
            database,
            settled: Arc::new(Mutex::new(stamps.clone())),
            read: stamps,
        }
    }

    /// Says, whenever it is called, whether there is a change that has not been acted on.
    pub(crate) fn is_outdated(&self) -> impl Fn() -> bool + Clone + Send + Sync + use<> {
        let settled = self.settled.clone();
        move || settled.lock().have_changed()
    }

    /// Waits for the files to change, and gives the new config if it passes `check`. That should read every file which
    /// the command needs.
    pub(crate) async fn next(&mut self, check: impl Fn(&Config) -> Result<()>) -> Result<Config> {
        self.settled.lock().clone_from(&self.read);
        let mut last = self.read.now();
        loop {
            tokio::time::sleep(LOOK_EVERY).await;
            let now = self.read.now();
            if now == last && now != self.read {
                self.read = now.clone();
                let config = Config::load(self.first.path())?;
                if !config.has_audit_key_of(self.first) {
                    return Err(Failure::usage(
                        "a change to `audit_key_env` needs `stepgate rekey` and a restart",
                    ));
                }
                let checked = config
                    .check_custody(self.database)
                    .map_err(Into::into)
                    .and_then(|()| check(&config));
                let has_changed_meanwhile = self.read.have_changed();
                // Also if it cannot be used, since the mend may be in one of these.
                self.read.add(config.files());
                if !has_changed_meanwhile {
                    return checked.map(|()| config);
                }
            }
            last = now;
        }
    }

    /// Says that `config` is in force, or why it is not.
    pub(crate) fn report(&self, taken_up: &Result<Config>) {
        match taken_up {
            Err(why) => crate::terminal::warn(format!("the earlier settings stay in force: {why}")),
            Ok(config) => {
                crate::terminal::remark("Took up the changed settings.");
                for setting in config.changes_that_need_a_restart(self.first) {
                    crate::terminal::warn(format!("the change to `{setting}` needs a restart"));
                }
            }
        }
    }
}
