//! Strings: by pattern, by format, or free and often awkward.

use std::collections::HashMap;

use rand::RngExt;
use regex_syntax::hir::{Hir, HirKind, Repetition};
use serde_json::Value;

use super::shape::Shape;
use super::{Rng, pick};

/// No longer string is drawn, in characters.
pub(super) const MAX_LENGTH: usize = 1 << 16;

const WORDS: [&str; 8] = [
    "order", "A17", "blue", "Mia Li", "refund", "north", "42", "draft",
];

const AWKWARD: [&str; 16] = [
    " ",
    "\0",
    "a\r\nb",
    "\"'\\",
    "\u{1b}[2J",
    "ß\u{130}",
    "e\u{301}",
    "返金",
    "💸",
    "👩\u{200d}👧",
    "\u{202e}cba",
    "\u{feff}",
    "\u{10ffff}",
    "null",
    "-1",
    "%s{}<b>&",
];

fn format_pattern(format: &str) -> Option<String> {
    const DATE: &str = "(19[7-9]|20[0-4])[0-9]-((0[1-9]|1[0-2])-(0[1-9]|1[0-9]|2[0-8])|12-31)";
    const TIME: &str = r"([01][0-9]|2[0-3])(:[0-5][0-9]){2}(\.[0-9]{3})?(Z|[+-]0[1-9]:[03]0)";
    // Names and addresses are those reserved for examples, in case a tool does reach for one.
    const HOST: &str = r"[a-z]{1,8}\.example";
    Some(match format {
        "date" => DATE.into(),
        "time" => TIME.into(),
        "date-time" => format!("{DATE}T{TIME}"),
        "duration" => "P([1-9]D|T[1-9][0-9]?[HMS])".into(),
        "email" | "idn-email" => format!(r"[a-z]{{1,8}}(\+[a-z]{{2}})?@{HOST}"),
        "hostname" | "idn-hostname" => HOST.into(),
        "ipv4" | "ip" => r"192\.0\.2\.[1-9][0-9]?".into(),
        "ipv6" => "2001:db8::[1-9a-f][0-9a-f]{0,3}".into(),
        "uri" | "url" | "iri" | "uri-reference" | "iri-reference" | "uri-template" => {
            format!(r"https://{HOST}(/[a-z0-9]{{1,6}}){{0,3}}(\?q=[a-z]%20[a-z])?")
        }
        "uuid" => "[0-9a-f]{8}-[0-9a-f]{4}-4[0-9a-f]{3}-[89ab][0-9a-f]{3}-[0-9a-f]{12}".into(),
        "json-pointer" => "(/[a-z0-9]{1,5}){0,3}".into(),
        "relative-json-pointer" => "[0-9](/[a-z]{1,5}){0,2}".into(),
        "regex" => r"[a-z]{1,4}[*+?]?".into(),
        _ => return None,
    })
}

pub(super) fn string(shape: &Shape<'_>, patterns: &mut Patterns, rng: &mut Rng) -> Option<String> {
    let (min, max) = shape.counts("minLength", "maxLength");
    if min > max.min(MAX_LENGTH) {
        return None;
    }
    let pattern = pick(rng, shape.all("pattern").filter_map(Value::as_str)).map(str::to_owned);
    let format = shape
        .all("format")
        .filter_map(Value::as_str)
        .find_map(format_pattern);
    let Some(pattern) = pick(rng, pattern.into_iter().chain(format)) else {
        return Some(free(min, max, rng));
    };
    let repeats = pick(rng, [2, 8, (min * 2).clamp(8, 1024)])?;
    let mut samples = (0..16).map_while(|_| patterns.sample(&pattern, repeats as u32, rng));
    let fitting = samples.find(|text| (min..=max).contains(&text.chars().count()));
    fitting.or_else(|| {
        // A pattern that is not anchored at its end lets anything follow.
        let start = patterns.sample(&pattern, 2, rng).unwrap_or_default();
        let length = start.chars().count();
        Some(start + &free(min.saturating_sub(length), max.saturating_sub(length), rng))
    })
}

fn free(min: usize, max: usize, rng: &mut Rng) -> String {
    let pieces: &[&str] = if rng.random_ratio(1, 3) {
        &AWKWARD
    } else {
        &WORDS
    };
    let mut text = String::new();
    for _ in 0..rng.random_range(1..=3) {
        text.push_str(pieces[rng.random_range(0..pieces.len())]);
    }
    let length = match rng.random_range(0..12) {
        0 => min,
        1 if max <= 4096 => max,
        1 => min.max(300),
        _ => text.chars().count().clamp(min, max),
    };
    text.chars().cycle().take(length).collect()
}

/// Patterns compiled for sampling, by their text and by how far `*` and `+` may repeat.
#[derive(Default)]
pub(super) struct Patterns(HashMap<(String, u32), Option<rand_regex::Regex>>);

impl Patterns {
    /// A string that is likely to match `pattern`, if that is one that can be sampled.
    pub(super) fn sample(&mut self, pattern: &str, repeats: u32, rng: &mut Rng) -> Option<String> {
        let compiled = self
            .0
            .entry((pattern.to_owned(), repeats))
            .or_insert_with(|| {
                let hir = parse(pattern).or_else(|| parse(without_lookaheads(pattern)))?;
                let repeats = [repeats, 2]
                    .into_iter()
                    .find(|&n| longest(&hir, n) <= MAX_LENGTH)?;
                rand_regex::Regex::with_hir(without_anchors(hir), repeats).ok()
            });
        rng.sample::<Result<String, _>, _>(compiled.as_ref()?).ok()
    }
}

pub(super) fn matches(pattern: &str, text: &str) -> bool {
    let pattern = jsonschema_regex::to_rust_regex(pattern).ok();
    let regex = pattern.and_then(|pattern| regex::Regex::new(&pattern).ok());
    regex.is_some_and(|regex| regex.is_match(text))
}

/// Reads ECMA-262's dialect as the validator does.
fn parse(pattern: &str) -> Option<Hir> {
    regex_syntax::parse(&jsonschema_regex::to_rust_regex(pattern).ok()?).ok()
}

/// What follows the plain lookaheads that open a pattern such as `^(?=.*\d)\w{8,}$`.
fn without_lookaheads(pattern: &str) -> &str {
    let mut rest = pattern.trim_start_matches('^');
    while rest.starts_with("(?=") || rest.starts_with("(?!") {
        rest = rest.split_once(')').map_or("", |(_, after)| after);
    }
    rest
}

fn without_anchors(hir: Hir) -> Hir {
    let each = |parts: Vec<Hir>| parts.into_iter().map(without_anchors).collect();
    match hir.into_kind() {
        HirKind::Empty | HirKind::Look(_) => Hir::empty(),
        HirKind::Literal(literal) => Hir::literal(literal.0),
        HirKind::Class(class) => Hir::class(class),
        HirKind::Capture(group) => without_anchors(*group.sub),
        HirKind::Concat(parts) => Hir::concat(each(parts)),
        HirKind::Alternation(parts) => Hir::alternation(each(parts)),
        HirKind::Repetition(repeated) => Hir::repetition(Repetition {
            sub: Box::new(without_anchors(*repeated.sub)),
            ..repeated
        }),
    }
}

/// A bound on the length of a sample, which nested repetition multiplies.
fn longest(hir: &Hir, repeats: u32) -> usize {
    let parts = hir.kind().subs().iter().map(|part| longest(part, repeats));
    let once = parts.fold(0, usize::saturating_add).max(1);
    match hir.kind() {
        HirKind::Literal(literal) => literal.0.len(),
        HirKind::Repetition(repeated) => {
            let times = repeated.max.unwrap_or(repeated.min.saturating_add(repeats));
            once.saturating_mul(times as usize)
        }
        _ => once,
    }
}
