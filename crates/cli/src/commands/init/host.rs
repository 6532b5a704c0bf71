//! `init --from`: a config for the servers that a host has, and the entry that replaces them there.
//!
//! Whatever is not plainly harmless stays in the host's file, and reaches the proxy as a variable.

use std::collections::BTreeMap;
use std::path::Path;

use serde_json::{Map, Value, json};
use stepgate_mcp::Server;

use super::harmless;
use super::listed::{Command, Launch, Listed, Site};

const HEAD: &str = "# Only a tool that has an entry is offered. `stepgate mcp pin --interactive` writes them.\n\n\
                    [notify]\ndesktop = true\n";

/// The keys of a server's table, in the order that they are written in.
type Settings = Vec<(&'static str, toml::Value)>;

#[derive(Debug, Default)]
pub(super) struct Adoption {
    pub(super) config: String,
    /// The key that the host keeps its servers under.
    list_key: &'static str,
    /// Each variable that the proxy needs, with its value's place in the host's file.
    pub(super) variables: BTreeMap<String, String>,
    pub(super) adopted: Vec<String>,
    /// The servers that are left out, and why.
    pub(super) left: Vec<(String, String)>,
    /// The servers that are adopted without some keys of their entries, and those keys.
    pub(super) dropped: Vec<(String, Vec<String>)>,
}

impl Adoption {
    /// Hosts allow comments and trailing commas. An error never quotes the file.
    pub(super) fn of(text: &str, site: &Site) -> Result<Self, String> {
        let file: Value = json5::from_str(text).map_err(|error| match error.position() {
            Some(at) => format!("line {} is not valid JSON", at.line + 1),
            None => "it is not valid JSON".to_owned(),
        })?;
        let places = [
            ("mcpServers", &file["mcpServers"]),
            ("servers", &file["servers"]),
            ("servers", &file["mcp"]["servers"]),
        ];
        let found = places
            .into_iter()
            .find_map(|(key, servers)| Some((key, servers.as_object()?)));
        let (list_key, servers) = found.ok_or("it has no `mcpServers`")?;
        let mut this = Self {
            config: HEAD.to_owned(),
            list_key,
            ..Self::default()
        };
        for (name, entry) in servers {
            match Listed::read(entry, site) {
                Ok(listed) => this.adopt(name, listed, site),
                Err(why) => this.left.push((name.clone(), why)),
            }
        }
        Ok(this)
    }

    /// The entry for the host, whose variables have their places where their values belong.
    pub(super) fn entry(&self, program: &Path, config: &Path) -> Value {
        let mut entry = json!({"command": program.to_string_lossy(), "args": ["--config", config.to_string_lossy(), "proxy"]});
        if !self.variables.is_empty() {
            let placeholders = self
                .variables
                .iter()
                .map(|(name, place)| (name.clone(), format!("<the value of {place}>").into()));
            entry["env"] = Map::from_iter(placeholders).into();
        }
        json!({self.list_key: {"stepgate": entry}})
    }

    fn adopt(&mut self, name: &str, listed: Listed, site: &Site) {
        let key = self.key_for(name);
        let settings = match &listed.launch {
            Launch::Command(command) => self.command_settings(name, &key, command, site),
            Launch::Url { url, headers } => self.url_settings(name, &key, url, headers),
        };
        self.config.push_str(&format!("\n[mcp.{key}]\n"));
        for (setting, value) in settings {
            self.config.push_str(&format!("{setting} = {value}\n"));
        }
        self.adopted.push(name.to_owned());
        if !listed.dropped.is_empty() {
            self.dropped.push((name.to_owned(), listed.dropped));
        }
    }

    fn command_settings(
        &mut self,
        name: &str,
        key: &str,
        command: &Command,
        site: &Site,
    ) -> Settings {
        let Command {
            program,
            args,
            folder,
            env,
        } = command;
        let mut words = vec![match harmless::is_program(program, folder) {
            true => program.clone(),
            false => self.variable(&format!("{key}_COMMAND"), format!("{name}.command")),
        }];
        let variables: Vec<_> = env.keys().map(String::as_str).collect();
        let verdicts = harmless::arguments(args, folder, &variables);
        for (index, (arg, is_harmless)) in args.iter().zip(verdicts).enumerate() {
            words.push(match is_harmless {
                true => arg.clone(),
                false => self.variable(
                    &format!("{key}_ARG_{index}"),
                    format!("{name}.args[{index}]"),
                ),
            });
        }
        let mut settings = vec![("command", words.into())];
        if *folder != site.config_folder {
            settings.push(("cwd", folder.to_string_lossy().as_ref().into()));
        }

        let (mut inherited, mut stated) = (Vec::new(), toml::Table::new());
        for (variable, value) in env {
            let place = format!("{name}.env.{variable}");
            if value.is_empty() {
                stated.insert(variable.clone(), "".into());
            } else if self.variables.contains_key(variable) || steers_the_proxy(variable) {
                let renamed = self.variable(&format!("{key}_{variable}"), place);
                stated.insert(variable.clone(), renamed.into());
            } else {
                self.variables.insert(variable.clone(), place);
                inherited.push(variable.as_str());
            }
        }
        settings.extend((!inherited.is_empty()).then(|| ("inherit_env", inherited.into())));
        settings.extend((!stated.is_empty()).then(|| ("env", stated.into())));
        settings
    }

    fn url_settings(
        &mut self,
        name: &str,
        key: &str,
        url: &str,
        headers: &BTreeMap<String, String>,
    ) -> Settings {
        let url = match harmless::is_url(url) {
            true => url.to_owned(),
            false => self.variable(&format!("{key}_URL"), format!("{name}.url")),
        };
        let mut stated = toml::Table::new();
        for (header, value) in headers {
            // An empty variable counts as one that is not set.
            let value = match value.is_empty() {
                true => String::new(),
                false => self.variable(
                    &format!("{key}_{header}"),
                    format!("{name}.headers.{header}"),
                ),
            };
            stated.insert(header.clone(), value.into());
        }
        let mut settings = vec![("url", url.into())];
        settings.extend((!stated.is_empty()).then(|| ("headers", stated.into())));
        settings
    }

    /// A name that a server may have, and that no earlier one has.
    fn key_for(&self, name: &str) -> String {
        let fit: String = name
            .chars()
            .map(|c| {
                if c.is_ascii_alphanumeric() || c == '-' {
                    c
                } else {
                    '_'
                }
            })
            .take(28)
            .collect();
        let stem = if Server::check_name(&fit).is_ok() {
            fit
        } else {
            "server".to_owned()
        };
        first_free(&stem, |key| self.config.contains(&format!("[mcp.{key}]")))
    }

    /// Makes up a variable for the value at `place`, and gives its `${NAME}`.
    fn variable(&mut self, hint: &str, place: String) -> String {
        let fit = hint.chars().map(|c| {
            if c.is_ascii_alphanumeric() {
                c.to_ascii_uppercase()
            } else {
                '_'
            }
        });
        let name = first_free(&format!("MCP_{}", String::from_iter(fit)), |name| {
            self.variables.contains_key(name)
        });
        self.variables.insert(name.clone(), place);
        format!("${{{name}}}")
    }
}

fn first_free(stem: &str, is_taken: impl Fn(&str) -> bool) -> String {
    let mut names = [stem.to_owned()]
        .into_iter()
        .chain((2..).map(|number| format!("{stem}_{number}")));
    names.find(|name| !is_taken(name)).unwrap_or_default()
}

/// Whether setting this for the proxy would change more than the one server that it is meant for.
fn steers_the_proxy(variable: &str) -> bool {
    ["PATH", "HOME", "TMPDIR"].contains(&variable)
        || variable.starts_with("STEPGATE_")
        || variable.to_ascii_uppercase().ends_with("_PROXY")
}
