//! Laying out a call's arguments so that they can be judged at a glance. Nothing is ever left out.

use std::time::Duration;

use similar::{ChangeTag, TextDiff};
use stepgate_core::Json;

/// A value of at most this much JSON fits on a line.
const SHORT_BYTES: usize = 120;
const MAX_DEPTH: usize = 3;
/// After this long, the rest of a diff is all of the old text and then all of the new.
const DIFF_TIME: Duration = Duration::from_millis(100);
const CODE: [&str; 9] = [
    "cmd",
    "code",
    "command",
    "diff",
    "patch",
    "script",
    "source",
    "sql",
    "statement",
];
/// The first words of two arguments that hold a text before and after a change.
const PAIRS: [(&str, &str); 3] = [("old", "new"), ("before", "after"), ("search", "replace")];

/// One argument, or two that are an old text and a new one.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Field {
    /// Its name.
    pub name: String,
    /// Its value.
    pub shown: Shown,
}

/// How a value is best shown.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Shown {
    /// It fits on a line.
    Short(Json),
    /// Prose of several lines, or of a long one.
    Text(String),
    /// A command, a program or a file's content.
    Code(String),
    /// Every line of this text and of the one that replaces it.
    Diff {
        /// The name of the argument that has the new text.
        new_name: String,
        /// Each line, with its line break if it has one.
        lines: Vec<(Change, String)>,
    },
    /// A list of objects that hold texts, such as edits.
    Parts(Vec<Vec<Field>>),
    /// Anything else.
    Data(Json),
}

/// What becomes of a line.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Change {
    /// Both texts have it.
    Kept,
    /// Only the old one has it.
    Removed,
    /// Only the new one has it.
    Added,
}

impl Field {
    /// The fields of `args`: first those that fit on a line, and then the others, each in the order of `schema`.
    /// There are none unless `args` is an object with members.
    pub fn all_of(args: &Json, schema: &Json) -> Vec<Self> {
        Self::nested(args, schema, 0)
    }

    /// The names of all arguments that `schema` or `args` has, in the order of the schema.
    ///
    /// Many programs sort a schema's keys. Its list of required arguments is then what is left of its order, and the
    /// order in which the model wrote them is the next best.
    pub fn names(args: &Json, schema: &Json) -> Vec<String> {
        let keys = |json: &Json| {
            Vec::from_iter(
                json.entries()
                    .into_iter()
                    .flatten()
                    .map(|(key, _)| key.into_owned()),
            )
        };
        let listed = member(schema, "properties")
            .as_ref()
            .map(keys)
            .unwrap_or_default();
        let required = schema.value()["required"].as_array().into_iter().flatten();
        let required = required.filter_map(|name| name.as_str().map(str::to_owned));
        let mut names = if listed.is_sorted() {
            required.collect()
        } else {
            listed.clone()
        };
        names.extend(keys(args).into_iter().chain(listed));
        let mut seen = std::collections::HashSet::new();
        names.retain(|name| seen.insert(name.clone()));
        names
    }

    fn nested(args: &Json, schema: &Json, depth: usize) -> Vec<Self> {
        let entries = args.entries().into_iter().flatten();
        let mut values = std::collections::HashMap::<_, _>::from_iter(
            entries.map(|(key, value)| (key.into_owned(), value)),
        );
        let is_about_a_file = values
            .keys()
            .any(|name| name.contains("path") || name.contains("file"));
        let mut diffs = std::collections::HashMap::new();
        let names = Self::names(args, schema);
        for name in &names {
            let text = |name: &str| Some(values.get(name)?.to_text()?.into_owned());
            if let Some((new_name, (old, new))) =
                partner_of(name).and_then(|it| Some((it.clone(), text(name).zip(text(&it))?)))
                // Two short values, such as dates or addresses, are best read side by side.
                && (is_about_a_file || [&old, &new].iter().any(|it| it.contains('\n') || it.len() > SHORT_BYTES))
            {
                values.remove(&new_name);
                diffs.insert(
                    name,
                    Shown::Diff {
                        new_name,
                        lines: diff(&old, &new),
                    },
                );
            }
        }
        let mut fields = Vec::from_iter(names.iter().filter_map(|name| {
            let value = values.get(name)?;
            let shown = diffs
                .remove(name)
                .unwrap_or_else(|| Shown::of(name, value, is_about_a_file, depth));
            Some(Self {
                name: name.clone(),
                shown,
            })
        }));
        fields.sort_by_key(|field| match &field.shown {
            Shown::Short(_) => 0,
            Shown::Code(code) if code.len() <= SHORT_BYTES && !code.contains('\n') => 0,
            Shown::Data(data) if data.as_str().len() > 4 * SHORT_BYTES => 3,
            Shown::Data(_) => 1,
            _ => 2,
        });
        fields
    }
}

impl Shown {
    fn of(name: &str, value: &Json, is_about_a_file: bool, depth: usize) -> Self {
        let is_short = value.as_str().len() <= SHORT_BYTES;
        if let Some(text) = value.to_text() {
            let (name, is_line) = (name.to_lowercase(), is_short && !text.contains('\n'));
            let is_code = name
                .split(['_', '-'])
                .next_back()
                .is_some_and(|word| CODE.contains(&word));
            return match (is_line, is_code) {
                // A postal code or a source account is no program.
                (true, _) if !is_code || !text.contains(' ') => Self::Short(value.clone()),
                (_, false) if !is_about_a_file && name != "query" => Self::Text(text.into_owned()),
                _ => Self::Code(text.into_owned()),
            };
        }
        let items = value
            .items()
            .into_iter()
            .flatten()
            .filter(|_| depth < MAX_DEPTH);
        let parts =
            Vec::from_iter(items.map(|item| Field::nested(&item, &Json::null(), depth + 1)));
        let is_text = |field: &Field| !matches!(field.shown, Self::Short(_) | Self::Data(_));
        if parts.iter().flatten().any(is_text) && parts.iter().all(|part| !part.is_empty()) {
            Self::Parts(parts)
        } else if is_short {
            Self::Short(value.clone())
        } else {
            Self::Data(value.clone())
        }
    }
}

fn member(object: &Json, name: &str) -> Option<Json> {
    object
        .entries()?
        .find_map(|(key, value)| (key == name).then_some(value))
}

/// `new_text` for `old_text`, and `newText` for `oldText`.
fn partner_of(name: &str) -> Option<String> {
    PAIRS
        .iter()
        .find_map(|(old, new)| Some(format!("{new}{}", name.strip_prefix(old)?)))
}

fn diff(old: &str, new: &str) -> Vec<(Change, String)> {
    let [old, new] = [old, new].map(|text| Vec::from_iter(text.split_inclusive('\n')));
    let diff = TextDiff::configure()
        .timeout(DIFF_TIME)
        .diff_slices(&old, &new);
    let lines = diff.iter_all_changes().map(|line| {
        let change = match line.tag() {
            ChangeTag::Equal => Change::Kept,
            ChangeTag::Delete => Change::Removed,
            ChangeTag::Insert => Change::Added,
        };
        (change, line.value().to_owned())
    });
    lines.collect()
}
