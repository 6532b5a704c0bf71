//! The subset of JSON Schema that the server can hold a model to.
//!
//! A constraint that the subset lacks is moved into the description, where the model still reads
//! it. Whoever takes the reply validates it against the full schema.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;
use stepgate_http::adapter::schema::{COMBINATORS, Keywords, describe};

const DEFINITIONS: [&str; 2] = ["$defs", "definitions"];
const FORMATS: [&str; 10] = [
    "date-time",
    "time",
    "date",
    "duration",
    "email",
    "hostname",
    "uri",
    "ipv4",
    "ipv6",
    "uuid",
];

// For all strict schemas of one request together.
const MAX_TOOLS: usize = 20;
const MAX_OPTIONAL: usize = 24;
const MAX_UNIONS: usize = 16;

/// What the strict schemas of a request have used of the server's limits.
#[derive(Clone, Copy, Default)]
pub(crate) struct Allowance {
    tools: usize,
    optional: usize,
    unions: usize,
}

impl Allowance {
    /// The same as [`admit`](Self::admit), for one more tool.
    pub(crate) fn admit_tool(&mut self, schema: &Value) -> Option<Value> {
        if self.tools == MAX_TOOLS {
            return None;
        }
        self.admit(schema).inspect(|_| self.tools += 1)
    }

    /// `schema` in the subset, unless that cannot express its shape or there is no room left.
    pub(crate) fn admit(&mut self, schema: &Value) -> Option<Value> {
        let mut used = *self;
        let mut root = schema.as_object()?.clone();
        let mut definitions = Keywords::new();
        let mut cites = BTreeMap::new();
        for group in DEFINITIONS {
            let Some(Value::Object(mut named)) = root.remove(group) else {
                continue;
            };
            for (name, definition) in &mut named {
                let cited = cites.entry(format!("#/{group}/{name}")).or_default();
                *definition = used.narrow(definition, cited)?.into();
            }
            definitions.insert(group.to_owned(), named.into());
        }
        let mut narrowed = used.narrow(&root.into(), cites.entry("#".to_owned()).or_default())?;
        if used.optional > MAX_OPTIONAL || used.unions > MAX_UNIONS || !is_finite(&cites) {
            return None;
        }
        *self = used;
        narrowed.extend(definitions);
        Some(narrowed.into())
    }

    fn narrow(&mut self, schema: &Value, cited: &mut BTreeSet<String>) -> Option<Keywords> {
        let mut rest = schema.as_object()?.clone();
        let mut kept = Keywords::new();
        rest.retain(|name, _| !matches!(name.as_str(), "$schema" | "$id" | "$comment"));
        keep(&mut rest, &mut kept, "title", Value::is_string);
        keep(&mut rest, &mut kept, "description", Value::is_string);

        let is_literal = |value: &Value| !value.is_array() && !value.is_object();
        let are_literals = |list: &Value| {
            list.as_array()
                .is_some_and(|all| all.iter().all(is_literal))
        };
        if let Some(target) = rest.remove("$ref") {
            cited.insert(target.as_str()?.to_owned());
            kept.insert("$ref".to_owned(), target);
        } else if let Some(name) = COMBINATORS.into_iter().find(|it| rest.contains_key(*it)) {
            let branches = rest.remove(name)?;
            let branches = branches.as_array()?;
            // Closing each of several objects would leave nothing that fits them all.
            if rest.contains_key("properties") || (name == "allOf" && branches.len() > 1) {
                return None;
            }
            self.unions += usize::from(name != "allOf");
            let narrowed = branches.iter().map(|branch| self.narrow(branch, cited));
            let name = if name == "allOf" { name } else { "anyOf" };
            kept.insert(name.to_owned(), narrowed.collect::<Option<_>>()?);
        } else if keep(&mut rest, &mut kept, "const", is_literal)
            || keep(&mut rest, &mut kept, "enum", are_literals)
        {
            rest.remove("type");
        } else {
            self.narrow_typed(&mut rest, &mut kept, cited)?;
        }
        describe(&mut kept, rest);
        Some(kept)
    }

    fn narrow_typed(
        &mut self,
        rest: &mut Keywords,
        kept: &mut Keywords,
        cited: &mut BTreeSet<String>,
    ) -> Option<()> {
        let kind = rest.remove("type")?;
        let kinds = kind.as_array().map_or(&[][..], Vec::as_slice);
        let is = |name: &str| kind == name || kinds.contains(&name.into());
        self.unions += usize::from(kind.is_array());
        if is("string") {
            keep(rest, kept, "format", |format| {
                FORMATS.iter().any(|known| format == known)
            });
        }
        if is("array") {
            if rest.contains_key("prefixItems") {
                return None;
            }
            let items = self.narrow(&rest.remove("items")?, cited)?;
            kept.insert("items".to_owned(), items.into());
            keep(rest, kept, "minItems", |least| least == 0 || least == 1);
        }
        if is("object") {
            self.narrow_object(rest, kept, cited)?;
        }
        kept.insert("type".to_owned(), kind);
        Some(())
    }

    /// The subset has only closed objects, so it cannot hold one that is meant for other keys.
    fn narrow_object(
        &mut self,
        rest: &mut Keywords,
        kept: &mut Keywords,
        cited: &mut BTreeSet<String>,
    ) -> Option<()> {
        let mut properties = match rest.remove("properties") {
            Some(Value::Object(properties)) => properties,
            _ => Keywords::new(),
        };
        let is_closed = match rest.remove("additionalProperties") {
            Some(others) => others == false,
            None => !properties.is_empty(),
        };
        let required: BTreeSet<_> = (rest.get("required").and_then(Value::as_array).into_iter())
            .flatten()
            .filter_map(Value::as_str)
            .collect();
        let is_listed = required.iter().all(|name| properties.contains_key(*name));
        if !is_closed || !is_listed || rest.contains_key("patternProperties") {
            return None;
        }
        self.optional += properties.len() - required.len();
        for property in properties.values_mut() {
            *property = self.narrow(property, cited)?.into();
        }
        keep(rest, kept, "required", Value::is_array);
        kept.insert("properties".to_owned(), properties.into());
        kept.insert("additionalProperties".to_owned(), false.into());
        Some(())
    }
}

/// Moves the keyword `name` if the subset `takes` its value, and says whether it did.
fn keep(
    rest: &mut Keywords,
    kept: &mut Keywords,
    name: &str,
    takes: impl Fn(&Value) -> bool,
) -> bool {
    let is_taken = rest.get(name).is_some_and(takes);
    if is_taken {
        kept.extend(rest.remove_entry(name));
    }
    is_taken
}

/// Whether every reference leads to a definition, and none back to itself.
fn is_finite(cites: &BTreeMap<String, BTreeSet<String>>) -> bool {
    let mut citers: BTreeMap<&str, Vec<&str>> = BTreeMap::new();
    let mut unsettled = BTreeMap::new();
    let mut settled = Vec::new();
    for (name, targets) in cites {
        for target in targets {
            citers.entry(target).or_default().push(name);
        }
        match targets.len() {
            0 => settled.push(name.as_str()),
            count => drop(unsettled.insert(name.as_str(), count)),
        }
    }
    while let Some(name) = settled.pop() {
        for citer in citers.remove(name).unwrap_or_default() {
            let left = unsettled.entry(citer).or_insert(1);
            *left -= 1;
            if *left == 0 {
                settled.push(citer);
            }
        }
    }
    unsettled.values().all(|&left| left == 0)
}

/// Whether `schema` has alternatives or parts at its top.
pub(crate) fn combines(schema: &Value) -> bool {
    COMBINATORS.iter().any(|name| schema.get(name).is_some())
}

/// `schema` as the server takes any tool's. A property whose name it would refuse is only described.
pub(crate) fn for_input(schema: Value) -> Value {
    let is_odd = |name: &str| {
        !(1..=64).contains(&name.len())
            || name.contains(|c: char| !c.is_ascii_alphanumeric() && !"_.-".contains(c))
    };
    let Value::Object(mut top) = schema else {
        return schema;
    };
    let mut odd = Keywords::new();
    if let Some(Value::Object(properties)) = top.get_mut("properties") {
        let (moved, kept): (Keywords, _) = std::mem::take(properties)
            .into_iter()
            .partition(|(name, _)| is_odd(name));
        *properties = kept;
        odd.extend((!moved.is_empty()).then(|| ("properties".to_owned(), moved.into())));
    }
    if let Some(Value::Array(names)) = top.get_mut("required") {
        let moved = Vec::from_iter(names.extract_if(.., |name| name.as_str().is_some_and(is_odd)));
        odd.extend((!moved.is_empty()).then(|| ("required".to_owned(), moved.into())));
    }
    if !odd.is_empty() {
        top.remove("additionalProperties");
    }
    describe(&mut top, odd);
    top.into()
}

#[cfg(test)]
mod tests;
