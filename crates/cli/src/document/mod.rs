//! A host's file, which can be edited without disturbing the rest of its text.

mod json;
mod toml;

use std::fs::File;
use std::io::Read;
use std::path::Path;

use jsonc_parser::cst::CstRootNode;
use serde_json::Value;
use toml_edit::DocumentMut;

use crate::exit::{Failure, Result};

/// Claude Code keeps its history in the same file as its servers.
const MAX_MIB: u64 = 128;
const BYTE_ORDER_MARK: &str = "\u{feff}";

pub(crate) struct Document {
    tree: Tree,
    has_mark: bool,
    has_only_crlf: bool,
}

enum Tree {
    Json(CstRootNode),
    Toml(DocumentMut),
}

/// The file's content as a value.
pub(crate) fn read_value(path: &Path) -> Result<Value> {
    let text = read_text(path)?;
    let value = Document::parse(&text, path).and_then(|document| document.value());
    value.map_err(|why| Failure::bad_file(path, why))
}

/// The file's text, with a byte order mark if the file has one.
pub(crate) fn read_text(path: &Path) -> Result<String> {
    let read = || {
        let text = stepgate_text::file::read(path, MAX_MIB)?;
        let mut start = Vec::new();
        if path.is_file() {
            File::open(path)?.take(3).read_to_end(&mut start)?;
        }
        let has_mark = start == BYTE_ORDER_MARK.as_bytes();
        let mark = if has_mark { BYTE_ORDER_MARK } else { "" };
        Ok(format!("{mark}{text}"))
    };
    read().map_err(|error: std::io::Error| Failure::bad_file(path, error))
}

/// The member of `value` that `keys` lead to, which is null if there is none.
pub(crate) fn member<'a>(value: &'a Value, keys: &[impl AsRef<str>]) -> &'a Value {
    keys.iter().fold(value, |value, key| &value[key.as_ref()])
}

pub(crate) fn is_toml(file: &Path) -> bool {
    (file.extension()).is_some_and(|ending| ending.eq_ignore_ascii_case("toml"))
}

impl Document {
    /// Reads TOML if the name of `file` says so, and otherwise JSON, which may have comments and trailing
    /// commas. Errors never quote the text.
    pub(crate) fn parse(text: &str, file: &Path) -> Result<Self, String> {
        let unmarked = text.strip_prefix(BYTE_ORDER_MARK);
        let body = unmarked.unwrap_or(text);
        let tree = if is_toml(file) {
            Tree::Toml(toml::parse(body)?)
        } else {
            Tree::Json(json::parse(body)?)
        };
        let crlf_count = body.matches("\r\n").count();
        Ok(Self {
            tree,
            has_mark: unmarked.is_some(),
            has_only_crlf: crlf_count > 0 && crlf_count == body.matches('\n').count(),
        })
    }

    pub(crate) fn value(&self) -> Result<Value, String> {
        match &self.tree {
            Tree::Json(root) => Ok(root.to_serde_value().unwrap_or_default()),
            Tree::Toml(root) => toml::value(root),
        }
    }

    pub(crate) fn text(&self) -> String {
        let mark = if self.has_mark { BYTE_ORDER_MARK } else { "" };
        let body = match &self.tree {
            Tree::Json(root) => root.to_string(),
            Tree::Toml(root) if self.has_only_crlf => {
                root.to_string().replace("\r\n", "\n").replace('\n', "\r\n")
            }
            Tree::Toml(root) => root.to_string(),
        };
        format!("{mark}{body}")
    }

    /// Sets the member `name` of the object that `keys` lead to.
    pub(crate) fn set(&mut self, keys: &[String], name: &str, value: &Value) -> Option<()> {
        match &mut self.tree {
            Tree::Json(root) => json::set(root, keys, name, value),
            Tree::Toml(root) => toml::set(root, keys, name, value),
        }
    }

    /// Removes that member. The comments above it stay.
    pub(crate) fn remove(&mut self, keys: &[String], name: &str) -> Option<()> {
        match &mut self.tree {
            Tree::Json(root) => json::remove(root, keys, name),
            Tree::Toml(root) => toml::remove(root, keys, name),
        }
    }

    /// Gives that member the text that it has in `source`.
    pub(crate) fn copy(&mut self, source: &Self, keys: &[String], name: &str) -> Option<()> {
        match (&mut self.tree, &source.tree) {
            (Tree::Json(root), Tree::Json(source)) => json::copy(root, source, keys, name),
            (Tree::Toml(root), Tree::Toml(source)) => toml::copy(root, source, keys, name),
            _ => None,
        }
    }

    /// Adds `item` to the JSON array that `keys` lead to, and makes that if there is none.
    pub(crate) fn push(&mut self, keys: &[String], item: &Value) -> Option<()> {
        match &self.tree {
            Tree::Json(root) => json::push(root, keys, item),
            Tree::Toml(_) => None,
        }
    }

    /// Removes the JSON value at `place`, which is a list of keys and indexes.
    pub(crate) fn remove_at(&mut self, place: &[String]) -> Option<()> {
        match &self.tree {
            Tree::Json(root) => json::remove_at(root, place),
            Tree::Toml(_) => None,
        }
    }

    /// Adds `name` to the JSON array that `keys` lead to, or takes it out.
    pub(crate) fn set_listed(&mut self, keys: &[&str], name: &str, is_listed: bool) -> Option<()> {
        match &self.tree {
            Tree::Json(root) => json::set_listed(root, keys, name, is_listed),
            Tree::Toml(_) => None,
        }
    }
}

/// The texts in the list that `keys` lead to.
pub(crate) fn names<'a>(
    settings: &'a Value,
    keys: &[&str],
) -> impl Iterator<Item = &'a str> + use<'a> {
    let items = member(settings, keys).as_array().into_iter().flatten();
    items.filter_map(Value::as_str)
}
