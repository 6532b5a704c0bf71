//! From each host's own way of writing an entry to the common one, which a config's `from` reads.

use std::collections::BTreeSet;

use serde_json::{Map, Value, json};

use super::host::Host;
use super::list::ServerList;

type Entry = Map<String, Value>;

/// Keys that hosts spell differently, and their common spelling.
const SYNONYMS: [(&str, &str); 9] = [
    ("httpUrl", "url"),
    ("serverUrl", "url"),
    ("transportType", "type"),
    ("http_headers", "headers"),
    ("auth", "oauth"),
    ("enabled_tools", "includeTools"),
    ("disabled_tools", "excludeTools"),
    ("disabledTools", "excludeTools"),
    ("tool_timeout_sec", "timeout"),
];
const OAUTH_SYNONYMS: [(&str, &str); 6] = [
    ("client_id", "clientId"),
    ("CLIENT_ID", "clientId"),
    ("client_secret", "clientSecret"),
    ("CLIENT_SECRET", "clientSecret"),
    ("callback_port", "callbackPort"),
    ("scope", "scopes"),
];

/// The entry of the server `name` in the common form.
pub(super) fn translate(name: &str, mut entry: Entry, list: &ServerList) -> Entry {
    // Zed once nested the command.
    if let Some(Value::Object(mut command)) = entry.get("command").cloned() {
        rename(&mut command, &[("path", "command")]);
        entry.extend(command);
    }
    if entry.contains_key("httpUrl") {
        entry.entry("type").or_insert("http".into());
    }
    rename(&mut entry, &SYNONYMS);
    if let Some(timeout) = entry.get_mut("timeout")
        && let Some(number) = timeout.as_str().and_then(|text| text.trim().parse().ok())
    {
        *timeout = Value::Number(number);
    }
    // Copilot CLI lists the tools to offer. Codex has a table of settings under the same key.
    if entry.get("tools").is_some_and(Value::is_array) {
        rename(&mut entry, &[("tools", "includeTools")]);
    }
    if let Some(scopes) = entry.remove("scopes") {
        put(&mut entry, "oauth", "scopes", scopes);
    }
    if let Some(Value::Object(oauth)) = entry.get_mut("oauth") {
        rename(oauth, &OAUTH_SYNONYMS);
    }
    let guards = &list.switches.guards;
    add_tools(&mut entry, "excludeTools", guards.switched_off(name));
    add_tools(&mut entry, "askTools", guards.asked(name));
    for value in entry.values_mut() {
        if list.host == Host::Gemini {
            edit_texts(value, &with_braces);
        }
        if let Some(project) = list.scope.project() {
            let project = project.to_string_lossy();
            edit_texts(value, &|text| text.replace("${workspaceFolder}", &project));
        }
    }
    entry
}

/// Turns Codex's keys that name variables into headers, and returns the names of those variables.
pub(super) fn headers_from_variables(entry: &mut Entry) -> Result<Vec<String>, String> {
    let mut variables = Vec::new();
    if let Some(Value::Object(headers)) = entry.remove("env_http_headers") {
        for (header, variable) in headers {
            let variable = variable_name(&variable)?;
            put(
                entry,
                "headers",
                &header,
                format!("${{{variable}:-}}").into(),
            );
            variables.push(variable);
        }
    }
    if let Some(variable) = entry.remove("bearer_token_env_var") {
        let variable = variable_name(&variable)?;
        if std::env::var_os(&variable).is_none() {
            return Err("the variable in its `bearer_token_env_var` is not set here".into());
        }
        let value = format!("Bearer ${{{variable}}}");
        put(entry, "headers", "Authorization", value.into());
        variables.push(variable);
    }
    Ok(variables)
}

/// A variable's name, which Codex writes alone or in a table.
pub(super) fn variable_name(value: &Value) -> Result<String, String> {
    let name = value.as_str().or(value["name"].as_str());
    let name = name.filter(|name| stepgate_config::is_variable_name(name));
    name.map(str::to_owned)
        .ok_or_else(|| "it has a value where the name of a variable is expected".into())
}

fn rename(entry: &mut Entry, synonyms: &[(&str, &str)]) {
    for (own, common) in synonyms {
        match (entry.remove(*own), entry.get_mut(*common)) {
            (Some(Value::Array(more)), Some(Value::Array(items))) => items.extend(more),
            (Some(value), _) => {
                entry.insert((*common).to_owned(), value);
            }
            (None, _) => {}
        }
    }
}

fn add_tools(entry: &mut Entry, key: &str, tools: BTreeSet<String>) {
    if !tools.is_empty()
        && let Value::Array(listed) = entry.entry(key).or_insert(json!([]))
    {
        listed.extend(tools.into_iter().map(Value::from));
    }
}

fn put(entry: &mut Entry, table: &str, key: &str, value: Value) {
    if let Value::Object(table) = entry.entry(table).or_insert(json!({})) {
        table.insert(key.to_owned(), value);
    }
}

fn edit_texts(value: &mut Value, edit: &impl Fn(&str) -> String) {
    match value {
        Value::String(text) => *text = edit(text),
        Value::Array(items) => items.iter_mut().for_each(|it| edit_texts(it, edit)),
        Value::Object(members) => members.values_mut().for_each(|it| edit_texts(it, edit)),
        _ => {}
    }
}

/// Writes Gemini CLI's `$NAME` as `${NAME}`. Gemini leaves the text alone if there is no such variable,
/// as in a password. So a name counts only if it is set here, or is in capitals and is the whole text.
fn with_braces(text: &str) -> String {
    let mut pieces = text.split('$');
    let mut braced = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        let end = piece.find(|c: char| !c.is_ascii_alphanumeric() && c != '_');
        let (name, rest) = piece.split_at(end.unwrap_or(piece.len()));
        let is_whole_value = text.len() == name.len() + 1 && !name.contains(char::is_lowercase);
        if stepgate_config::is_variable_name(name)
            && (is_whole_value || std::env::var_os(name).is_some())
        {
            braced += &format!("${{{name}}}{rest}");
        } else {
            braced += &format!("${piece}");
        }
    }
    braced
}
