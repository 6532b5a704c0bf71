//! One server in a host's list, and whether a config can start it as the host does.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::Duration;

use serde::Deserialize;
use serde_json::{Map, Value, json};
use stepgate_config::{HostEntry, is_variable_name, reached_by};
use stepgate_mcp::Endpoint;
use toml_edit::Table;

use super::dialect::{headers_from_variables, translate, variable_name};
use super::folder;
use super::list::ServerList;
use super::oauth::OAuth;
use super::switches::Left;

/// Keys that a server needs in order to work, or to be safe, and that a config cannot express.
const NEEDED_KEYS: [&str; 8] = [
    "headersHelper",
    "http_headers_helper",
    "bearer_token",
    "authProviderType",
    "targetServiceAccount",
    "remote",
    "environment_id",
    "experimental_environment",
];
/// Keys that change nothing for the server, or that the proxy's own entry covers.
const IDLE_KEYS: [&str; 7] = [
    "description",
    "source",
    "gallery",
    "version",
    "sandbox",
    "startup_timeout_sec",
    "startup_timeout_ms",
];

/// A server that can be carried over.
pub(super) struct HostServer {
    pub(super) name: String,
    /// Its entry in the common form, for the private file.
    pub(super) entry: Value,
    /// The folder that its program runs in, if it has one.
    pub(super) folder: Option<PathBuf>,
    args: Vec<String>,
    /// See [`HostEntry::references`].
    pub(super) references: BTreeMap<String, String>,
    /// See [`HostEntry::unfilled_here`].
    pub(super) unfilled: Option<String>,
    /// The variables that the host passes to its program by name.
    pub(super) inherited: Vec<String>,
    /// The variables that the host reads its headers from.
    pub(super) header_variables: Vec<String>,
    /// Its timeout, as the host writes it.
    pub(super) stated_timeout: Option<serde_json::Number>,
    pub(super) timeout: Duration,
    pub(super) oauth: Table,
    /// The settings that a config cannot express.
    pub(super) dropped: Vec<String>,
}

#[derive(Deserialize)]
struct Entry {
    #[serde(rename = "type")]
    kind: Option<String>,
    cwd: Option<String>,
    timeout: Option<serde_json::Number>,
    #[serde(default)]
    env_vars: Vec<Value>,
    oauth: Option<OAuth>,
    /// These two are read so that a value such as `"false"` is refused, and not taken for a default.
    #[serde(rename = "enabled")]
    _enabled: Option<bool>,
    #[serde(rename = "disabled")]
    _disabled: Option<bool>,
    #[serde(flatten)]
    launch: HostEntry,
    #[serde(flatten)]
    rest: BTreeMap<String, Value>,
}

impl HostServer {
    pub(super) fn read(name: &str, written: &Value, list: &ServerList) -> Result<Self, Left> {
        if written["disabled"] == true || written["enabled"] == false {
            return Err(Left::Off("it is disabled".into()));
        }
        if let Some(why) = list.switches.against(name) {
            return Err(why);
        }
        Self::carry(name, written, list).map_err(Left::Ungoverned)
    }

    fn carry(name: &str, written: &Value, list: &ServerList) -> Result<Self, String> {
        let keys = written.as_object().ok_or("its entry has no keys")?;
        let mut common = translate(name, keys.clone(), list);
        // Before any header is added: a host that names its variables fills in no `${…}`.
        let as_written = Entry::read(&common)?.launch;
        let header_variables = headers_from_variables(&mut common)?;
        let entry = Entry::read(&common)?;
        let dropped = entry.unknown_keys()?;

        let folder = match (&entry.launch.command, &entry.launch.url) {
            (Some(program), _) => Some(entry.check_command(program, list)?),
            (None, Some(url)) => entry.check_url(url).map(|()| None)?,
            (None, None) => return Err("it has neither a `command` nor a `url`".into()),
        };
        if let Some(file) = entry.launch.env_file.as_ref().filter(|_| folder.is_some()) {
            let file = folder::env_file(file, &list.scope)?;
            common.insert("envFile".to_owned(), file.to_string_lossy().into());
        }
        let number = entry.timeout.as_ref().and_then(serde_json::Number::as_f64);
        let timeout = number.or(list.switches.common_timeout());
        let timeout = timeout.and_then(|number| list.host.timeout(number));
        let oauth = entry.oauth.as_ref().filter(|_| folder.is_none());
        let inherited = entry.env_vars.iter().map(variable_name);
        Ok(Self {
            name: name.to_owned(),
            entry: common.into(),
            args: entry.launch.args(),
            references: as_written.references(),
            unfilled: as_written.unfilled_here(),
            inherited: inherited.collect::<Result<_, _>>()?,
            header_variables,
            stated_timeout: entry.timeout.clone(),
            timeout: timeout.unwrap_or(list.host.usual_timeout()),
            oauth: oauth.map(OAuth::table).transpose()?.unwrap_or_default(),
            folder,
            dropped,
        })
    }

    /// The first of `files` that one of its arguments leads to.
    pub(super) fn reaches<'a>(&self, files: &'a [PathBuf]) -> Option<&'a PathBuf> {
        let folder = folder::actual(self.folder.as_ref()?);
        let reach = |arg: &String| reached_by(&folder::expanded(arg), folder, files);
        self.args.iter().find_map(reach)
    }

    /// Whether it looks like a server of files that is given no folder, and so needs the host's roots.
    pub(super) fn needs_roots(&self) -> bool {
        let Some(folder) = self.folder.as_deref().map(folder::actual) else {
            return false;
        };
        let is_of_files = |word: &str| word.to_lowercase().contains("filesystem");
        let is_folder =
            |word: &str| !is_of_files(word) && folder.join(folder::expanded(word)).is_dir();
        let program = self.entry["command"].as_str().unwrap_or_default();
        let mut args = self.args.iter().map(String::as_str);
        let mut words = args.clone().chain([program, &self.name]);
        words.any(is_of_files) && !args.any(is_folder)
    }
}

impl Entry {
    fn read(keys: &Map<String, Value>) -> Result<Self, String> {
        Self::deserialize(keys).map_err(|_| {
            // Serde's own message would quote the value.
            let is_bad =
                |(key, value): &(&String, _)| Self::deserialize(json!({*key: value})).is_err();
            let bad = keys.iter().find(is_bad).map_or("entry", |(key, _)| key);
            format!("its `{bad}` has a value of the wrong kind")
        })
    }

    /// The keys that say something, and that a config cannot express. It fails if the server needs one.
    fn unknown_keys(&self) -> Result<Vec<String>, String> {
        let is_default = |value: &Value| match value {
            Value::Null | Value::Bool(false) => true,
            Value::Array(items) => items.is_empty(),
            Value::Object(members) => members.is_empty(),
            _ => ["local", "dynamic_discovery"]
                .map(Value::from)
                .contains(value),
        };
        let mut keys = Vec::new();
        for (key, _) in self.rest.iter().filter(|(_, value)| !is_default(value)) {
            if key == "sandboxEnabled" {
                return Err(
                    "it runs in a sandbox (`sandboxEnabled`), and behind the proxy it would not"
                        .into(),
                );
            }
            if NEEDED_KEYS.contains(&key.as_str()) {
                return Err(format!("Stepgate has no setting that matches its `{key}`"));
            }
            if !IDLE_KEYS.contains(&key.as_str()) {
                keys.push(key.clone());
            }
        }
        keys.extend(self.oauth.iter().flat_map(OAuth::dropped));
        Ok(keys)
    }

    /// Checks a local server's command, and returns the folder that it runs in.
    fn check_command(&self, program: &str, list: &ServerList) -> Result<PathBuf, String> {
        if !self.launch.env().keys().all(|name| is_variable_name(name)) {
            return Err("a name in its `env` is not just letters, digits and `_`".into());
        }
        let folder = folder::of_server(self.cwd.as_deref(), &self.launch, list)?;
        let is_line = program.contains(char::is_whitespace)
            && !folder::actual(&folder)
                .join(folder::expanded(program))
                .is_file();
        if program.is_empty() || is_line {
            return Err(
                "its `command` is not one program: move the rest to `args` and `env`".into(),
            );
        }
        Ok(folder)
    }

    fn check_url(&self, url: &str) -> Result<(), String> {
        let path = url.split('?').next().unwrap_or(url);
        match self.kind.as_deref() {
            Some("sse") => return Err("it uses the older SSE transport".into()),
            None if path.trim_end_matches('/').ends_with("/sse") => {
                return Err("its URL is that of the older SSE transport: if it is not, give it `\"type\": \"http\"`".into());
            }
            _ => {}
        }
        let headers = self.launch.headers();
        if !url.contains("${") {
            let pairs = headers
                .iter()
                .map(|(name, value)| (name.as_str(), value.as_str()));
            Endpoint::url(url, pairs).map_err(|error| error.to_string())?;
        }
        Ok(())
    }
}
