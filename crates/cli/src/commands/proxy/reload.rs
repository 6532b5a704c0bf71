//! Having a proxy take up its config's files when they change.

use std::collections::BTreeMap;
use std::convert::Infallible;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use stepgate_config::{Config, Database, GatePlan, lock_path};
use stepgate_proxy::{Proxy, ProxyBuilder};

use crate::exit::Result;
use crate::terminal;

/// A change is taken up once two looks in a row have found the same. A file that an editor has written
/// only in part may be a valid config that lacks rules.
const LOOK_EVERY: Duration = Duration::from_millis(250);

/// What changes whenever a file is written, replaced, or given another mode.
type Stamp = Option<(u64, u64, i64, i64)>;

#[derive(PartialEq, Eq)]
pub(super) struct Stamps(BTreeMap<PathBuf, Stamp>);

impl Stamps {
    /// Take these before the files are read, so that no change is missed.
    pub(super) fn of_config(config: &Path) -> Self {
        let mut stamps = Self(BTreeMap::new());
        stamps.add([config.to_owned(), lock_path(config)]);
        stamps
    }

    fn add(&mut self, files: impl IntoIterator<Item = PathBuf>) {
        for file in files {
            self.0.entry(file).or_insert_with_key(|file| {
                let found = file.metadata().ok()?;
                Some((found.ino(), found.len(), found.ctime(), found.ctime_nsec()))
            });
        }
    }

    fn now(&self) -> Self {
        let mut now = Self(BTreeMap::new());
        now.add(self.0.keys().cloned());
        now
    }
}

pub(super) struct Reloader<'a> {
    pub(super) proxy: &'a Proxy,
    /// The config that the proxy started with.
    pub(super) first: &'a Config,
    pub(super) database: &'a Database,
    pub(super) has_console: bool,
    pub(super) builder: &'a dyn Fn(GatePlan<'_>) -> ProxyBuilder,
}

impl Reloader<'_> {
    pub(super) async fn follow(self, mut loaded: Stamps) -> Infallible {
        loaded.add(self.first.files());
        let mut last = loaded.now();
        loop {
            tokio::time::sleep(LOOK_EVERY).await;
            let now = loaded.now();
            if now == last && now != loaded {
                loaded = loaded.now();
                if let Err(why) = self.reload(&mut loaded).await {
                    self.proxy.note_failed_reload();
                    terminal::warn(format!("the earlier settings stay in force: {why}"));
                }
            }
            last = now;
        }
    }

    /// Adds the files that the new config names to `stamps`, also if it cannot be used.
    async fn reload(&self, stamps: &mut Stamps) -> Result<()> {
        let config = Config::load(self.first.path())?;
        let plan = (config.check_custody(self.database)).and_then(|()| config.gate(self.database));
        let has_changed_meanwhile = stamps.now() != *stamps;
        stamps.add(config.files());
        if has_changed_meanwhile {
            return Ok(());
        }
        self.proxy.reload((self.builder)(plan?)).await?;
        terminal::remark("Took up the changed settings.");
        for setting in config.changes_that_need_a_restart(self.first) {
            if setting != "server" || self.has_console {
                terminal::warn(format!("the change to `{setting}` takes a restart"));
            }
        }
        Ok(())
    }
}
