//! The main config, and those that `init --from` put beside it for further lists of servers.

use std::path::{Path, PathBuf};

use stepgate_config::Config;

use crate::context::Context;
use crate::exit::Result;
use crate::terminal;

/// The folder beside the main config that has a folder for each of the others.
pub(crate) const OTHERS: &str = "hosts";
pub(crate) const CONFIG_NAME: &str = "stepgate.toml";

/// The private file of the config at `config`, which has the hosts' entries.
pub(crate) fn private_file(config: &Path) -> PathBuf {
    config.with_extension("servers.json")
}

/// The configs that `init --from` wrote beside `main`.
pub(crate) fn beside(main: &Path) -> Vec<PathBuf> {
    let folders = main.with_file_name(OTHERS).read_dir().into_iter().flatten();
    let configs = folders.flatten().map(|it| it.path().join(CONFIG_NAME));
    let mut configs: Vec<_> = configs
        .filter(|it| it.exists() && private_file(it).exists())
        .collect();
    configs.sort();
    configs
}

/// The configs that a command covers beyond the main one. With `--config` there are none.
pub(crate) fn others(context: &Context) -> Vec<PathBuf> {
    if context.names_a_config() {
        return Vec::new();
    }
    beside(&context.config_path())
}

/// The main config, and then the [others].
pub(crate) fn all(context: &Context) -> Result<Vec<(PathBuf, Config)>> {
    let mut all = vec![(context.config_path(), context.config()?)];
    for path in others(context) {
        let config = Config::load(&path)?;
        all.push((path, config));
    }
    Ok(all)
}

pub(crate) fn has(config: &Config, server: &str) -> bool {
    config.server_names().any(|name| name == server)
}

/// The first config that has `server`, or else the main one.
pub(super) fn of_server(server: &str, context: &Context) -> Result<Config> {
    let mut having = all(context)?
        .into_iter()
        .filter(|(_, config)| has(config, server));
    let Some((_, first)) = having.next() else {
        return context.config();
    };
    for (path, _) in having {
        let path = path.display();
        terminal::remark(format!(
            "{path} has its own `{server}`. For that one, name the config with -c."
        ));
    }
    Ok(first)
}
