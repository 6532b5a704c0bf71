//! Edits to JSON with comments. Each gives `None` if the file has another shape than it needs.

use jsonc_parser::ParseOptions;
use jsonc_parser::cst::{CstArray, CstInputValue, CstNode, CstObject, CstRootNode};
use serde_json::Value;

pub(super) fn parse(text: &str) -> Result<CstRootNode, String> {
    let options = ParseOptions {
        allow_missing_commas: false,
        ..ParseOptions::default()
    };
    CstRootNode::parse(text, &options)
        .map_err(|error| format!("line {} is not valid JSON", error.line_display()))
}

pub(super) fn set(root: &CstRootNode, keys: &[String], name: &str, value: &Value) -> Option<()> {
    let object = made_object(root, keys)?;
    if let Some(member) = object.get(name) {
        member.set_value(input(value));
    } else {
        object.append(name, input(value));
    }
    Some(())
}

pub(super) fn remove(root: &CstRootNode, keys: &[String], name: &str) -> Option<()> {
    let object = object(root, keys)?;
    // Of two members with one name, a host reads the last. The first must not take its place.
    while let Some(member) = object.get(name) {
        member.remove();
    }
    Some(())
}

pub(super) fn copy(
    root: &CstRootNode,
    source: &CstRootNode,
    keys: &[String],
    name: &str,
) -> Option<()> {
    let mut members = object(source, keys)?.properties().into_iter();
    let original = members.rfind(|member| member.decoded_name().as_deref() == Some(name))?;
    // A string's raw value is written out as it is, so it can carry any text.
    set(root, keys, name, &Value::from(""))?;
    let placeholder = object(root, keys)?.get(name)?.value()?.as_string_lit()?;
    placeholder.set_raw_value(original.value()?.to_string());
    Some(())
}

pub(super) fn set_listed(
    root: &CstRootNode,
    keys: &[&str],
    name: &str,
    is_listed: bool,
) -> Option<()> {
    let (last, parents) = keys.split_last()?;
    let array = object(root, parents)?.array_value(last)?;
    let mut elements = array.elements().into_iter();
    match elements.find(|element| element.to_serde_value() == Some(name.into())) {
        None if is_listed => drop(array.append(name.into())),
        Some(element) if !is_listed => element.remove(),
        _ => {}
    }
    Some(())
}

pub(super) fn push(root: &CstRootNode, keys: &[String], item: &Value) -> Option<()> {
    let (last, parents) = keys.split_last()?;
    let array = made_object(root, parents)?.array_value_or_create(last)?;
    array.ensure_multiline();
    array.append(input(item));
    Some(())
}

pub(super) fn remove_at(root: &CstRootNode, place: &[String]) -> Option<()> {
    let (last, parents) = place.split_last()?;
    let item = |array: CstArray, index: &str| array.elements().into_iter().nth(index.parse().ok()?);
    let step = |node: CstNode, key: &String| match node.as_array() {
        Some(array) => item(array, key),
        None => node.as_object()?.get(key)?.value(),
    };
    let parent = parents.iter().try_fold(root.value()?, step)?;
    match parent.as_array() {
        Some(array) => item(array, last)?.remove(),
        None => parent.as_object()?.get(last)?.remove(),
    }
    Some(())
}

fn object(root: &CstRootNode, keys: &[impl AsRef<str>]) -> Option<CstObject> {
    let step = |object: CstObject, key: &_| object.object_value(AsRef::as_ref(key));
    keys.iter().try_fold(root.object_value()?, step)
}

fn made_object(root: &CstRootNode, keys: &[String]) -> Option<CstObject> {
    let step = |object: CstObject, key: &String| object.object_value_or_create(key);
    keys.iter().try_fold(root.object_value_or_create()?, step)
}

fn input(value: &Value) -> CstInputValue {
    match value {
        Value::Null => CstInputValue::Null,
        Value::Bool(value) => CstInputValue::Bool(*value),
        Value::Number(number) => CstInputValue::Number(number.to_string()),
        Value::String(text) => CstInputValue::String(text.clone()),
        Value::Array(items) => CstInputValue::Array(items.iter().map(input).collect()),
        Value::Object(members) => {
            let members = members.iter().map(|(key, it)| (key.clone(), input(it)));
            let mut members: Vec<_> = members.collect();
            members.sort_by_key(|(key, _)| key != "command");
            CstInputValue::Object(members)
        }
    }
}
