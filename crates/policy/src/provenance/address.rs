//! Finding mail addresses, URLs and accounts in text.

use std::sync::LazyLock;

use regex::Regex;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Address {
    Url,
    Mail,
    /// An IBAN, a wallet, or a phone number with its country code.
    Account,
}

/// One group for each kind, in the order of [`KINDS`].
///
/// A URL goes on to the next space, so that nothing can hide behind a harmless start. A host without a scheme
/// counts if it begins with `www.`, has a port or a path, or ends as few file names do.
const PATTERN: &str = r#"(?x)
    ( (?-u:\b) (?i: [a-z][a-z0-9+]* ) :// [^\s<>"]+ )
  | ( [\w%+-] [\w.%+'-]* @ (?: [\w-]+ \. )+ \p{L} [\w-]+ )
  | (?: ^ | [^\w./\\@-] | // )
    ( (?: (?i: www ) (?: \. [\w-]+ )+
        | (?: [\w-]+ \. )+ (?: (?i: com | org | net ) | edu | gov | biz | xyz | io | ai | co | me | ly | eu | us | uk | de | fr | ch | nl | ru | cn | jp | br ) (?-u:\b)
        | (?: [\w-]+ \. )+ [a-z]{2,} /
        | (?: [0-9]{1,3} \. ){3} [0-9]{1,3} [:/] )
      [^\s<>"]* )
  | ( (?-u:\b) (?: [A-Z]{2} [0-9]{2} (?: \x20 [A-Z0-9]{4} ){3,7} (?: \x20 [0-9]{1,3} )?
                 | [A-Za-z]{2} [0-9]{2} [A-Za-z0-9]{11,30}
                 | 0x [0-9a-fA-F]{40}
                 | bc1 [a-z0-9]{25,60} ) (?-u:\b)
    | \+ [0-9]{8,15} (?-u:\b) )
"#;
const KINDS: [Address; 4] = [Address::Url, Address::Mail, Address::Url, Address::Account];
/// What may follow an address in prose or in Markdown.
const PUNCTUATION: &[char] = &[
    '.', ',', ';', ':', '!', '?', ')', ']', '}', '\'', '*', '`', '’', '”', '。', '，',
];

#[expect(
    clippy::expect_used,
    reason = "the pattern is a constant, which the tests compile"
)]
static ADDRESS: LazyLock<Regex> = LazyLock::new(|| Regex::new(PATTERN).expect("a valid pattern"));

pub(crate) fn addresses_in(text: &str) -> impl Iterator<Item = (Address, &str)> {
    // A Markdown link has two addresses with no space between them.
    let matches = text
        .split("](")
        .flat_map(|part| ADDRESS.captures_iter(part));
    matches.filter_map(|groups| {
        let mut kinds = KINDS.into_iter().zip(groups.iter().skip(1));
        let (kind, found) = kinds.find_map(|(kind, group)| Some((kind, group?.as_str())))?;
        let is_hash = kind == Address::Account
            && found
                .chars()
                .all(|c| c.is_ascii_hexdigit() && !c.is_ascii_uppercase())
            && found[4..].contains(char::is_alphabetic);
        (!is_hash).then(|| (kind, found.trim_end_matches(PUNCTUATION)))
    })
}

impl Address {
    /// What `text` is, if it is one address and nothing else but a full stop.
    pub(super) fn of(text: &str) -> Option<(Self, &str)> {
        let text = text.trim().trim_end_matches('.');
        addresses_in(text)
            .next()
            .filter(|(_, found)| *found == text)
    }

    /// The word for it in a question.
    pub(crate) fn noun(self) -> &'static str {
        match self {
            Self::Url => "URL",
            Self::Mail => "address",
            Self::Account => "account",
        }
    }
}
