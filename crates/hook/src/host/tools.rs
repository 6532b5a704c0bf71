//! Each host's tools, as what they are meant to do.

use serde_json::{Map, Value};

use super::Host;

/// What a call asks for, in words that are the same for every host. Paths are as they were written.
#[derive(Debug)]
pub(crate) enum Intent {
    Shell {
        command: String,
        folder: Option<String>,
    },
    /// `shows_content` is false for a tool that only lists names.
    Read {
        paths: Vec<String>,
        pattern: Option<String>,
        shows_content: bool,
    },
    /// `texts` are the new content, the old and the new text, or the patch.
    Write {
        changes: Vec<Change>,
        texts: Vec<(&'static str, String)>,
    },
    Fetch {
        urls: Vec<String>,
        query: Option<String>,
    },
    Mcp {
        server: String,
        tool: String,
        input: Map<String, Value>,
    },
    Other {
        name: String,
        input: Value,
    },
}

#[derive(Debug)]
pub(crate) enum Change {
    Edit(String),
    Delete(String),
    Move { from: String, to: String },
}

impl Intent {
    pub(crate) fn of(
        host: Host,
        name: &str,
        input: Value,
        mcp: Option<&Value>,
    ) -> Result<Self, String> {
        if let Some((server, tool)) = mcp_names(name, mcp) {
            let input = input.as_object().cloned().unwrap_or_default();
            return Ok(Self::Mcp {
                server,
                tool,
                input,
            });
        }
        let first = |keys: &[&str]| {
            keys.iter()
                .find_map(|key| Some(input[key].as_str()?.to_owned()))
        };
        let needed =
            |keys: &[&str]| first(keys).ok_or_else(|| format!("`{name}` has no `{}`", keys[0]));
        let file = || needed(&["file_path", "notebook_path", "absolute_path", "path"]);
        let folder = || first(&["path", "dir_path"]).filter(|it| !it.is_empty());
        let folder = || folder().unwrap_or_else(|| ".".to_owned());
        Ok(match (host, name) {
            (Host::Codex, "apply_patch") => {
                let patch = needed(&["command", "input", "patch"])?;
                Self::Write {
                    changes: changes_in(&patch),
                    texts: vec![("patch", patch)],
                }
            }
            _ if matches!(name, "Bash" | "run_shell_command")
                || !input["command"].is_null()
                || input["cmd"].is_string() =>
            {
                Self::Shell {
                    command: needed(&["command", "cmd"])?,
                    folder: first(&["dir_path", "directory", "workdir"]),
                }
            }
            (_, "Write" | "Edit" | "MultiEdit" | "NotebookEdit" | "write_file" | "replace") => {
                let edits = input.get("edits").map(Value::to_string);
                let texts = [
                    ("content", first(&["content"])),
                    ("old_text", first(&["old_string"])),
                    ("new_text", first(&["new_string", "new_source"])),
                    ("patch", edits),
                ];
                Self::Write {
                    changes: vec![Change::Edit(file()?)],
                    texts: texts
                        .into_iter()
                        .filter_map(|(key, it)| Some((key, it?)))
                        .collect(),
                }
            }
            (_, "Read" | "NotebookRead" | "read_file" | "view_image") => Self::Read {
                paths: vec![file()?],
                pattern: None,
                shows_content: true,
            },
            (_, "read_many_files") => {
                let lists = ["include", "paths"].map(|key| input[key].as_array());
                let paths = lists
                    .into_iter()
                    .flatten()
                    .flatten()
                    .filter_map(Value::as_str);
                Self::Read {
                    paths: paths.map(str::to_owned).collect(),
                    pattern: None,
                    shows_content: true,
                }
            }
            (_, "Grep" | "grep_search" | "search_file_content") => {
                let only = first(&["glob", "include_pattern", "include"]);
                let only = only.map(|names| format!("{}/{names}", folder()));
                Self::Read {
                    paths: [folder()].into_iter().chain(only).collect(),
                    pattern: first(&["pattern"]),
                    shows_content: true,
                }
            }
            (_, "Glob" | "LS" | "glob" | "list_directory") => Self::Read {
                paths: vec![folder()],
                pattern: first(&["pattern"]),
                shows_content: false,
            },
            (_, "WebFetch" | "web_fetch" | "WebSearch" | "google_web_search") => {
                let query = first(&["query", "prompt"]);
                let words = query.iter().flat_map(|text| text.split_whitespace());
                let in_query = words.filter(|word| name == "web_fetch" && word.contains("://"));
                Self::Fetch {
                    urls: first(&["url"])
                        .into_iter()
                        .chain(in_query.map(str::to_owned))
                        .collect(),
                    query,
                }
            }
            _ => Self::Other {
                name: name.to_owned(),
                input,
            },
        })
    }
}

fn mcp_names(name: &str, context: Option<&Value>) -> Option<(String, String)> {
    let stated = |context: &Value, key| Some(context.get(key)?.as_str()?.to_owned());
    let in_context = context.and_then(|it| stated(it, "server_name").zip(stated(it, "tool_name")));
    in_context.or_else(|| {
        let (server, tool) = name.strip_prefix("mcp__")?.split_once("__")?;
        Some((server.to_owned(), tool.to_owned()))
    })
}

/// The files in a patch of Codex's.
fn changes_in(patch: &str) -> Vec<Change> {
    let mut changes = Vec::new();
    for line in patch
        .lines()
        .filter_map(|line| line.trim().strip_prefix("*** "))
    {
        let Some((verb, path)) = line.split_once(':') else {
            continue;
        };
        let path = path.trim().to_owned();
        match (verb, changes.last()) {
            ("Add File" | "Update File", _) => changes.push(Change::Edit(path)),
            ("Delete File", _) => changes.push(Change::Delete(path)),
            ("Move to", Some(Change::Edit(from))) => {
                let from = from.clone();
                changes.push(Change::Move { from, to: path });
            }
            _ => {}
        }
    }
    changes
}
