//! The config for one list of servers.

use std::path::{Path, PathBuf};

use stepgate_config::Config;
use stepgate_mcp::Server;
use toml_edit::{DocumentMut, Item, Table, value};

use super::naming::unused;
use super::place::Place;
use super::plan::Plan;
use super::private::PrivateFile;
use super::proxy_entry::ProxyEntry;
use super::server::HostServer;
use super::table;
use crate::commands::init::files::{add_to_gitignore, create_folder_of};
use crate::commands::mcp::configs;
use crate::commands::pin::edit::{read_config, write_config};
use crate::commands::proxy::login_file;
use crate::exit::{Failure, Result};
use crate::terminal;

const HEAD: &str =
    "# Only a tool that has an entry is offered. `stepgate mcp pin` suggests them.\n";
const SETTINGS: &str = r#"
[notify]
desktop = true

[policy]
destructive = "require_approval"
# A page or a file can tell the agent what to do. Once it has read one, the flow rule also asks before it opens
# a URL or writes to an address that no trusted tool gave, and that you have not had remembered.
# flow = "require_approval"
"#;

/// A plan whose config has been written.
pub(super) struct Setup {
    pub(super) plan: Plan,
    /// The config's path, with no symbolic links in its folder.
    pub(super) config: PathBuf,
    /// The config's name for each of the plan's servers, in their order.
    pub(super) keys: Vec<String>,
}

impl Setup {
    /// Writes the config and its private file, or adds to those of an earlier `init`.
    pub(super) fn write(plan: Plan, place: &Place) -> Result<Self> {
        let folder = create_folder_of(&place.config)?;
        let config = folder.join(place.config.file_name().unwrap_or_default());
        let earlier = PrivateFile::beside(&config);
        let mut document = if earlier.is_some() {
            read_config(&config)?
        } else {
            starter(place).parse().map_err(Failure::error)?
        };
        let mut private = earlier.unwrap_or_else(|| PrivateFile::new(&plan.list));
        let adopt = |server| adopt(server, &config, &mut document, &mut private);
        let keys = plan.servers.iter().map(adopt).collect();
        remove_leftovers(&plan, &private, &mut document, &config);

        private.write_beside(&config)?;
        add_to_gitignore(&login_file(&config))?;
        write_config(&config, &document)?;

        Ok(Self { plan, config, keys })
    }

    /// Takes a server's table out again, unless its tools have entries.
    pub(super) fn withdraw(&self, key: &str) -> Result<()> {
        let mut document = read_config(&self.config)?;
        let tables = document.get_mut("mcp").and_then(Item::as_table_like_mut);
        let has_no_tools = |table: &Item| table.get("tools").is_none();
        if let Some(tables) = tables.filter(|tables| tables.get(key).is_some_and(has_no_tools)) {
            tables.remove(key);
        }
        write_config(&self.config, &document)
    }

    /// The proxy's entry, for those of the plan's servers that the config has now.
    pub(super) fn proxy_entry(&self) -> Result<ProxyEntry> {
        let config = Config::load(&self.config)?;
        let servers = self.plan.servers.iter().zip(&self.keys);
        let kept = servers.filter(|(_, key)| configs::has(&config, key));
        let kept = Vec::from_iter(kept.map(|(server, _)| server));
        Ok(ProxyEntry::new(&self.plan.list, &kept, &self.config)?)
    }
}

fn starter(place: &Place) -> String {
    let mut text = HEAD.to_owned();
    if let Some(database) = &place.database {
        text += &format!("\ndb = {}\n", value(&*database.to_string_lossy()));
    }
    if let Some(scope) = &place.scope {
        text += &format!("\n[proxy]\nscope = {}\n", value(scope));
    }
    text + SETTINGS
}

/// Gives a server a table and a private entry, and returns its name in the config.
fn adopt(
    server: &HostServer,
    config: &Path,
    document: &mut DocumentMut,
    private: &mut PrivateFile,
) -> String {
    let mut implicit = Table::new();
    implicit.set_implicit(true);
    let tables = document.entry("mcp").or_insert(implicit.into());
    let known = private.source.names.get(&server.name).cloned();
    let key = known.unwrap_or_else(|| {
        let is_taken = |key: &str| tables.get(key).is_some() || private.entries.contains_key(key);
        unused(&valid_name(&server.name), is_taken)
    });
    match private.entries.get(&key) {
        Some(earlier) if tables.get(&key).is_some() => {
            table::update(&mut tables[&key], server, earlier, config)
        }
        _ => tables[&key] = table::new(server, config),
    }
    private.entries.insert(key.clone(), server.entry.clone());
    private
        .source
        .names
        .insert(server.name.clone(), key.clone());
    key
}

fn valid_name(name: &str) -> String {
    let is_unfit = |c: char| !c.is_ascii_alphanumeric() && c != '-';
    let fit = format!("{:.28}", name.replace(is_unfit, "_"));
    if Server::check_name(&fit).is_ok() {
        fit
    } else {
        "server".to_owned()
    }
}

/// Removes the servers that an earlier `init` carried over, and that the host has since dropped, disabled or
/// kept for itself.
fn remove_leftovers(plan: &Plan, private: &PrivateFile, document: &mut DocumentMut, config: &Path) {
    for (name, key) in &private.source.names {
        let was_moved = plan.has_proxy() && !plan.list.entries.contains_key(name);
        let has_table = document
            .get("mcp")
            .is_some_and(|tables| tables.get(key).is_some());
        if has_table && !was_moved && !plan.names().contains(&name.as_str()) {
            table::remove(document, key);
            terminal::remark(format!(
                "Removing [mcp.{key}] from {}: `{name}` is no longer carried over.",
                config.display()
            ));
        }
    }
}
