//! Where the configs go. The first list of servers gets the main config. Any other gets a folder under
//! `hosts` beside it and shares its database, so that one `approvals --watch` serves them all.

use std::path::{Path, PathBuf, absolute};

use stepgate_config::Config;

use super::governed::{Governed, files_of};
use super::list::ServerList;
use super::naming::unused;
use super::plan::Plan;
use super::private::PrivateFile;
use super::proxy_entry::config_of;
use crate::commands::init::{already_exists, warn_if_hidden};
use crate::commands::mcp::configs::{self, CONFIG_NAME, OTHERS};
use crate::context::Context;
use crate::exit::{Failure, Result};
use crate::folders::user_config;

/// The main config's path.
pub(super) struct Main(PathBuf);

/// The place of one list's config.
pub(super) struct Place {
    pub(super) config: PathBuf,
    /// The scope of its calls, unless it is the main config.
    pub(super) scope: Option<String>,
    /// The main config's database, if it shares that.
    pub(super) database: Option<PathBuf>,
}

impl Main {
    /// It is the config that is named. Otherwise it is the user's own if `for_user`, or if a server could
    /// change a config in this folder, or would be denied its project's folder on that account.
    pub(super) fn choose(
        for_user: bool,
        plans: &[Plan],
        governed: &Governed,
        context: &Context,
    ) -> Result<Self> {
        let here = Self(absolute(context.config_path_here())?);
        let guarded = here.guarded();
        let is_reached =
            plans.iter().any(|plan| here.is_reached_by(plan)) || governed.reaches(&guarded);
        let own = user_config().filter(|_| !context.names_a_config());
        let has_own = |own: &PathBuf| plans.iter().any(|it| find(own, &it.list).is_some());
        if let Some(own) = own.filter(|own| for_user || is_reached || has_own(own)) {
            warn_if_hidden(&own, context);
            return Ok(Self(own));
        }
        if for_user && !context.names_a_config() {
            return Err(Failure::usage("your own config needs HOME to be set"));
        }
        if here.0.exists() && PrivateFile::beside(&here.0).is_none() {
            return Err(already_exists(context.config_path_here()));
        }
        Ok(here)
    }

    fn is_reached_by(&self, plan: &Plan) -> bool {
        let (guarded, root) = (self.guarded(), plan.list.scope.project());
        // A host's root is the project that is open, which for the user's own list may be any.
        let is_in_root = root.is_none_or(|root| self.0.starts_with(root));
        let mut servers = plan.servers.iter();
        servers.any(|it| it.reaches(&guarded).is_some() || (is_in_root && it.needs_roots()))
    }

    pub(super) fn path(&self) -> &Path {
        &self.0
    }

    /// The files that no server's arguments may reach.
    pub(super) fn guarded(&self) -> Vec<PathBuf> {
        let mut files = files_of(&self.0);
        files.push(self.0.with_file_name(OTHERS));
        files
    }

    /// The config that `list` has already, or else a free place for one.
    pub(super) fn place_for(&self, list: &ServerList) -> Place {
        let is_free = !self.0.exists() && !PrivateFile::path(&self.0).exists();
        if let Some(config) = find(&self.0, list).or_else(|| is_free.then(|| self.0.clone())) {
            return Place {
                config,
                scope: None,
                database: None,
            };
        }
        let others = self.0.with_file_name(OTHERS);
        let name = unused(&label(list), |name| others.join(name).exists());
        Place {
            config: others.join(&name).join(CONFIG_NAME),
            scope: Some(name),
            database: self.database(),
        }
    }

    /// Its database, unless that needs a password or a key that a host would not have.
    fn database(&self) -> Option<PathBuf> {
        let config = Config::load(&self.0).ok()?;
        let has_no_key = matches!(config.audit_key(), Ok(None));
        let file = config.database().ok()?.file()?.to_owned();
        has_no_key.then_some(file)
    }
}

/// The config that an earlier `init` wrote for `list`.
fn find(main: &Path, list: &ServerList) -> Option<PathBuf> {
    let in_use = list.entries.values().filter_map(config_of);
    let mut configs: Vec<_> = in_use.chain([main]).map(Path::to_owned).collect();
    configs.extend(configs::beside(main));
    let is_its = |config: &PathBuf| PrivateFile::beside(config).is_some_and(|it| it.is_of(list));
    configs.into_iter().find(is_its)
}

/// A name such as `cursor`, or `claude-code-shop` for the project `shop`.
fn label(list: &ServerList) -> String {
    let project = list.scope.project().and_then(Path::file_name);
    let words = format!("{} {}", list.host, project.unwrap_or_default().display());
    let words = words.split(|c: char| !c.is_ascii_alphanumeric());
    let words: Vec<_> = words.filter(|word| !word.is_empty()).collect();
    format!("{:.48}", words.join("-").to_ascii_lowercase())
}
