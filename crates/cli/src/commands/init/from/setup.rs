//! The config for one list of servers.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use serde_json::{Value, json};
use stepgate_config::Config;
use stepgate_core::ToolSpec;
use stepgate_mcp::Server;
use toml_edit::{Array, DocumentMut, Item, Table, value};

use super::document::read_text;
use super::place::Place;
use super::plan::{Plan, unused};
use super::private::PrivateFile;
use super::server::HostServer;
use crate::commands::init::files::{PRIVATE, add_to_gitignore, create_folder_of};
use crate::commands::proxy::login_file;
use crate::exit::{Failure, Result};
use crate::replace::replace;
use crate::terminal;

const HEAD: &str =
    "# Only a tool that has an entry is offered. `stepgate mcp pin` suggests them.\n";
const SETTINGS: &str = r#"
[notify]
desktop = true

[policy]
destructive = "require_approval"
"#;

/// Variables that a host's servers take for granted, to open a window or to reach the network. A server
/// behind the proxy gets those that are set during `init`.
const SESSION_VARIABLES: [&str; 14] = [
    "DISPLAY",
    "WAYLAND_DISPLAY",
    "XAUTHORITY",
    "XDG_RUNTIME_DIR",
    "DBUS_SESSION_BUS_ADDRESS",
    "DOCKER_HOST",
    "HTTP_PROXY",
    "HTTPS_PROXY",
    "NO_PROXY",
    "http_proxy",
    "https_proxy",
    "no_proxy",
    "NODE_EXTRA_CA_CERTS",
    "SSL_CERT_FILE",
];

/// A plan whose config has been written.
pub(super) struct Setup {
    pub(super) plan: Plan,
    /// The config's path, with no symbolic links in its folder.
    pub(super) config: PathBuf,
    /// The config's name for each of the plan's servers, in their order.
    pub(super) keys: Vec<String>,
    pub(super) proxy_name: String,
    pub(super) proxy_entry: Value,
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
        warn_of_leftovers(&plan, &private, &document, &config);

        private.write_beside(&config)?;
        add_to_gitignore(&login_file(&config))?;
        write_config(&config, &document)?;

        let (proxy_name, proxy_entry) = plan.proxy_entry(&std::env::current_exe()?, &config);
        Ok(Self {
            plan,
            config,
            keys,
            proxy_name,
            proxy_entry,
        })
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

    /// The proxy's entry, under the keys that it has in the host's file.
    pub(super) fn snippet(&self) -> Value {
        let keys = self.plan.list.keys.iter().rev();
        let entry = json!({&self.proxy_name: self.proxy_entry});
        keys.fold(entry, |inner, key| json!({key: inner}))
    }
}

fn read_config(path: &Path) -> Result<DocumentMut> {
    // An edit needs a file of the right shape.
    Config::load(path)?;
    let parsed = read_text(path)?.parse::<DocumentMut>();
    parsed.map_err(|error| Failure::bad_file(path, error.message()))
}

fn write_config(path: &Path, document: &DocumentMut) -> Result<()> {
    let mode = fs::metadata(path).map_or(PRIVATE, |found| found.permissions().mode());
    let target = path.canonicalize().unwrap_or_else(|_| path.to_owned());
    replace(&target, mode, |file| write!(file, "{document}"))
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

/// Gives a server a table and a private entry, and returns its name in the config. What a person has made
/// of its table is kept for as long as the host's entry stays the same.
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
    if tables.get(&key).is_none() || private.entries.get(&key) != Some(&server.entry) {
        fill(tables[&key].or_insert(toml_edit::table()), server, config);
    }
    private.entries.insert(key.clone(), server.entry.clone());
    private
        .source
        .names
        .insert(server.name.clone(), key.clone());
    key
}

fn fill(table: &mut Item, server: &HostServer, config: &Path) {
    let private = PrivateFile::path(config);
    let from = private.file_name().unwrap_or_default().to_string_lossy();
    let folder = server.folder.as_deref();
    let cwd = folder.filter(|folder| config.parent() != Some(folder));
    let is_set = |name: &&str| folder.is_some() && std::env::var_os(name).is_some();
    let inherited = server.inherited.iter().map(String::as_str);
    let inherited: Array = inherited
        .chain(SESSION_VARIABLES.into_iter().filter(is_set))
        .collect();
    let timeout = humantime::format_duration(server.timeout).to_string();
    let has_timeout = server.timeout != ToolSpec::DEFAULT_TIMEOUT;
    let oauth = Some(server.oauth.clone()).filter(|oauth| !oauth.is_empty());

    table["from"] = value(&*from);
    table["cwd"] = cwd.map_or(Item::None, |cwd| value(&*cwd.to_string_lossy()));
    table["inherit_env"] = item_if(!inherited.is_empty(), inherited);
    table["timeout"] = item_if(has_timeout, timeout);
    // The host had whichever of these the server has.
    table["resources"] = value(true);
    table["prompts"] = value(true);
    table["oauth"] = oauth.map_or(Item::None, Item::Table);
}

fn item_if(is_wanted: bool, content: impl Into<toml_edit::Value>) -> Item {
    if is_wanted {
        value(content)
    } else {
        Item::None
    }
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

/// Names the servers that an earlier `init` carried over, and that the host has since dropped or disabled.
fn warn_of_leftovers(plan: &Plan, private: &PrivateFile, document: &DocumentMut, config: &Path) {
    for (name, key) in &private.source.names {
        let was_moved = plan.has_proxy() && !plan.list.entries.contains_key(name);
        let has_table = document["mcp"].get(key).is_some();
        if has_table && !was_moved && !plan.names().contains(&name.as_str()) {
            terminal::warn(format!(
                "{} still has [mcp.{key}] from an earlier `init`: remove it, or the proxy offers it",
                config.display()
            ));
        }
    }
}
