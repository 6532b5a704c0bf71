//! Edits to TOML. Each gives `None` if the file has another shape than it needs.

use serde_json::Value;
use toml_edit::{DocumentMut, Item, Table, TableLike};

pub(super) fn parse(text: &str) -> Result<DocumentMut, String> {
    text.parse().map_err(|error: toml_edit::TomlError| {
        let offset = error.span().map_or(0, |span| span.start);
        let line = 1 + text.bytes().take(offset).filter(|it| *it == b'\n').count();
        format!("line {line} is not valid TOML")
    })
}

pub(super) fn value(root: &DocumentMut) -> Result<Value, String> {
    toml::from_str(&root.to_string()).map_err(|_| "it is not valid TOML".to_owned())
}

pub(super) fn set(
    root: &mut DocumentMut,
    keys: &[String],
    name: &str,
    value: &Value,
) -> Option<()> {
    let mut members: Vec<_> = value.as_object()?.iter().collect();
    members.sort_by_key(|(key, _)| *key != "command");
    let mut entry = Table::new();
    for (key, value) in members {
        let text = toml::Value::try_from(value).ok()?.to_string();
        entry.insert(key, Item::Value(text.parse().ok()?));
    }
    insert(root, keys, name, Item::Table(entry))
}

pub(super) fn remove(root: &mut DocumentMut, keys: &[String], name: &str) -> Option<()> {
    let Some(Item::Table(removed)) = made_table(root, keys)?.remove(name) else {
        return Some(());
    };
    // The lines above a header belong to its table, though they may be about anything.
    let above = text_above(&removed);
    if !above.contains('#') {
        return Some(());
    }
    let position = removed.position()?;
    let next = first_position_after(root.as_table(), position);
    if let Some(next) = next.and_then(|next| table_at(root.as_table_mut(), next)) {
        let joined = above + &text_above(next);
        next.decor_mut().set_prefix(joined);
    } else {
        let joined = above + root.trailing().as_str().unwrap_or_default();
        root.set_trailing(joined);
    }
    Some(())
}

pub(super) fn copy(
    root: &mut DocumentMut,
    source: &DocumentMut,
    keys: &[String],
    name: &str,
) -> Option<()> {
    let mut path = keys.iter().map(String::as_str).chain([name]);
    let mut entry = path.try_fold(source.as_item(), Item::get)?.clone();
    if let Item::Table(table) = &mut entry {
        // The comments above it were never removed.
        table.decor_mut().clear();
        forget_positions(table);
    }
    insert(root, keys, name, entry)
}

fn insert(root: &mut DocumentMut, keys: &[String], name: &str, mut entry: Item) -> Option<()> {
    let list = made_table(root, keys)?;
    if let (Some(Item::Table(old)), Item::Table(new)) = (list.get(name), &mut entry) {
        *new.decor_mut() = old.decor().clone();
        new.set_position(old.position());
    }
    list.insert(name, entry);
    Some(())
}

fn made_table<'a>(root: &'a mut DocumentMut, keys: &[String]) -> Option<&'a mut dyn TableLike> {
    let mut table: &mut dyn TableLike = root.as_table_mut();
    for key in keys {
        let mut empty = Table::new();
        empty.set_implicit(true);
        table = table
            .entry(key)
            .or_insert(empty.into())
            .as_table_like_mut()?;
    }
    Some(table)
}

fn text_above(table: &Table) -> String {
    let prefix = table.decor().prefix().and_then(|text| text.as_str());
    prefix.unwrap_or("\n").to_owned()
}

/// The position of the first header below the one at `position`.
fn first_position_after(table: &Table, position: isize) -> Option<isize> {
    let has_header = !table.is_implicit() && !table.is_dotted();
    let own = table.position().filter(|own| has_header && *own > position);
    let children = table.iter().filter_map(|(_, item)| item.as_table());
    let below = children.filter_map(|child| first_position_after(child, position));
    below.chain(own).min()
}

fn table_at(table: &mut Table, position: isize) -> Option<&mut Table> {
    if table.position() == Some(position) && !table.is_implicit() {
        return Some(table);
    }
    let mut children = table.iter_mut().filter_map(|(_, item)| item.as_table_mut());
    children.find_map(|child| table_at(child, position))
}

/// A table with no position is written after its siblings.
fn forget_positions(table: &mut Table) {
    table.set_position(None);
    let children = table.iter_mut().filter_map(|(_, item)| item.as_table_mut());
    children.for_each(forget_positions);
}
