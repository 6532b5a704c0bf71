//! Finding mail addresses, URLs and accounts in text.

use std::sync::LazyLock;

use regex::Regex;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Address {
    Url,
    Mail,
    /// An IBAN or a wallet.
    Account,
    /// A phone number with its country code.
    Phone,
}

/// A URL, a mail address, or a host with no scheme.
///
/// A URL goes on to the next space, so that nothing can hide behind a harmless start. A host without a scheme
/// counts if it begins with `www.`, has a port or a path, or ends as few file names do.
const PLACES: &str = r#"(?x)
    ( (?-u:\b) (?i: [a-z][a-z0-9+]* ) :// [^\s<>"]+ )
  | ( (?: [\w%+-] [\w.%+'-]* | " [^\s"@]+ " ) @ (?: (?: [\w-]+ \. )+ \p{L} [\w-]+ | \[ [0-9.]+ \] ) )
  | (?: ^ | [^\w./\\@-] | // | \.\. )
    ( (?: (?i: www ) (?: \. [\w-]+ )+
        | (?: [\w-]+ \. )+ (?: (?i: com | org | net ) | edu | gov | biz | xyz | io | IO | ai | co | me | ly | eu | us | uk | de | fr | ch | nl | ru | cn | jp | br ) (?-u:\b)
        | (?: [\w-]+ \. )+ [a-z]{2,} /
        | (?: [0-9]{1,3} \. ){3} [0-9]{1,3} [:/] )
      [^\s<>"]* )
"#;
/// An account, or a phone number. These are short, and a search for them never reads far ahead.
const NUMBERS: &str = r"(?x)
    ( (?-u:\b) (?: [A-Z]{2} [0-9]{2} (?: \x20 [A-Z0-9]{4} ){3,7} (?: \x20 [0-9]{1,3} )?
                 | [a-z]{2} [0-9]{2} \x20 [a-z0-9]{4} (?: \x20 [0-9]{4} ){2,6} (?: \x20 [0-9]{1,3} )?
                 | [A-Za-z]{2} [0-9]{2} [A-Za-z0-9]{11,30}
                 | 0x [0-9a-fA-F]{40}
                 | bc1 [a-z0-9]{25,60} ) (?-u:\b) )
  | ( \+ [1-9] (?: [\x20().-]{0,2} [0-9] ){7,14} (?-u:\b) )
";
/// What may follow an address in prose or in Markdown.
const PUNCTUATION: &[char] = &[
    '.', ',', ';', ':', '!', '?', ')', ']', '}', '\'', '*', '`', '’', '”', '。', '，',
];
/// A name that ends in one of these is a file or a class. No domain does.
const NO_DOMAINS: [&str; 12] = [
    "css", "gif", "html", "jpeg", "jpg", "js", "json", "png", "svg", "ts", "url", "yaml",
];
const PRODUCTS: [&str; 3] = ["ADO.NET", "ASP.NET", "VB.NET"];

#[expect(
    clippy::expect_used,
    reason = "the patterns are constants, which the tests compile"
)]
static PATTERNS: LazyLock<[Regex; 2]> =
    LazyLock::new(|| [PLACES, NUMBERS].map(|it| Regex::new(it).expect("a valid pattern")));

pub(crate) fn addresses_in(text: &str) -> Vec<(Address, &str)> {
    let mut found = Vec::new();
    for part in between_links(text) {
        let mut searched = 0;
        for groups in PATTERNS[0].captures_iter(part) {
            let Some((group, place)) = (1..=3).find_map(|it| Some((it, groups.get(it)?))) else {
                continue;
            };
            found.extend(numbers_in(&part[searched..place.start()]));
            searched = place.end();
            found.extend(match group {
                1 => Some((Address::Url, trimmed(place.as_str()))),
                2 => Some((Address::Mail, place.as_str())).filter(|(_, it)| ends_in_a_domain(it)),
                _ => Some((Address::Url, trimmed(place.as_str()))).filter(|(_, it)| is_a_host(it)),
            });
        }
        found.extend(numbers_in(&part[searched..]));
    }
    found
}

/// A Markdown link has two addresses with no space between them.
fn between_links(text: &str) -> Vec<&str> {
    let (mut parts, mut start) = (Vec::new(), 0);
    for (at, joint) in text.match_indices("](") {
        let target = &text[at + joint.len()..];
        if ["http://", "https://", "mailto:", "www."]
            .iter()
            .any(|it| target.starts_with(it))
        {
            parts.push(&text[start..at]);
            start = at + joint.len();
        }
    }
    parts.push(&text[start..]);
    parts
}

fn numbers_in(text: &str) -> impl Iterator<Item = (Address, &str)> {
    PATTERNS[1].captures_iter(text).filter_map(|groups| {
        let Some(account) = groups.get(1).map(|it| it.as_str()) else {
            return Some((Address::Phone, groups.get(2)?.as_str()));
        };
        let is_hash = account
            .chars()
            .all(|c| c.is_ascii_hexdigit() && !c.is_ascii_uppercase())
            && account[4..].contains(char::is_alphabetic);
        (!is_hash).then_some((Address::Account, account))
    })
}

/// `url` without the prose that follows it. A bracket that closes one of its own stays.
fn trimmed(url: &str) -> &str {
    // Chinese and Japanese go on after a URL with no space.
    let tail = url.trim_end_matches(|c: char| !c.is_ascii()).len();
    let end = url[tail..].find(['，', '。', '、', '；', '！', '？', '）']);
    let url = &url[..end.map_or(url.len(), |end| tail + end)];
    let bare = url.trim_end_matches(PUNCTUATION);
    let is_open = bare.matches('(').count() > bare.matches(')').count();
    &url[..bare.len() + usize::from(is_open && url[bare.len()..].starts_with(')'))]
}

fn is_a_host(url: &str) -> bool {
    let host = url
        .split(|c: char| !c.is_alphanumeric() && !"._-@".contains(c))
        .next();
    !PRODUCTS.contains(&url) && host.is_some_and(ends_in_a_domain)
}

fn ends_in_a_domain(name: &str) -> bool {
    let last = name.rsplit('.').next().unwrap_or(name);
    !NO_DOMAINS.iter().any(|it| it.eq_ignore_ascii_case(last))
}

impl Address {
    /// What `text` is, if it is one address and nothing else but a full stop.
    pub(super) fn of(text: &str) -> Option<(Self, &str)> {
        let text = text.trim().trim_end_matches('.');
        let first = addresses_in(text).into_iter().next();
        first.filter(|(_, found)| *found == text)
    }

    /// The word for it in a question.
    pub(crate) fn noun(self) -> &'static str {
        match self {
            Self::Url => "URL",
            Self::Mail => "address",
            Self::Account => "account",
            Self::Phone => "phone number",
        }
    }
}
