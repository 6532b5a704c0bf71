//! Finding a value in text as a whole word, and not by coincidence.

use std::collections::HashSet;
use std::ops::Range;
use std::sync::LazyLock;

use serde_json::Value;
use stepgate_core::Json;

use super::Leaf;
use super::address::{Address, addresses_in};

/// Everyday English, and the words of office work. Shorter words need no listing.
static COMMON_WORDS: LazyLock<HashSet<&str>> = LazyLock::new(|| {
    include_str!("common-words.txt")
        .split_whitespace()
        .collect()
});

/// How far around a value the words are read that say whether it is a name.
const NEARBY_BYTES: usize = 256;

#[derive(Clone, Debug)]
pub(crate) struct Wanted<'a> {
    pub(crate) text: &'a str,
    is_number: bool,
    pub(crate) address: Option<Address>,
    /// The ways in which it may be written. Where case does not matter, they are in lower case.
    spellings: Vec<String>,
    ignores_case: bool,
    /// The end of a URL, whose case does matter.
    path: &'a str,
}

impl<'a> Wanted<'a> {
    pub(crate) fn new(text: &'a str, is_number: bool) -> Self {
        let (address, text) = Address::of(text).map_or((None, text), |(kind, it)| (Some(kind), it));
        let (mut path, lower) = ("", text.to_ascii_lowercase());
        let spellings = match address {
            None => vec![text.to_owned()],
            Some(Address::Mail) => vec![lower],
            Some(Address::Account) => {
                let compact = Vec::from_iter(lower.chars().filter(|c| *c != ' '));
                let groups = Vec::from_iter(compact.chunks(4).map(String::from_iter));
                vec![groups.concat(), groups.join(" ")]
            }
            Some(Address::Phone) => vec![format!("+{}", alphanumeric(text))],
            Some(Address::Url) => {
                let schemes = ["https://", "http://"].into_iter();
                let rest = schemes
                    .filter_map(|it| lower.strip_prefix(it))
                    .next()
                    .unwrap_or(&lower);
                let written = text[text.len() - rest.len()..].trim_end_matches('/');
                path = written
                    .find(['/', '?', '#'])
                    .map_or("", |at| &written[at..]);
                let bare = rest.trim_end_matches('/').trim_start_matches("www.");
                let mut both = vec![format!("www.{bare}"), bare.to_owned()];
                both.retain(|it| it.len() >= path.len() && it.contains(['.', ':']));
                both.extend(
                    both.is_empty()
                        .then(|| lower.trim_end_matches('/').to_owned()),
                );
                both
            }
        };
        Self {
            text,
            is_number,
            address,
            spellings,
            ignores_case: address.is_some(),
            path,
        }
    }

    /// `text`, in any case.
    pub(super) fn in_any_case(text: &'a str) -> Self {
        Self {
            text,
            is_number: false,
            address: None,
            spellings: vec![text.to_ascii_lowercase()],
            ignores_case: true,
            path: "",
        }
    }

    pub(crate) fn is_mail(&self) -> bool {
        self.address == Some(Address::Mail)
    }

    pub(crate) fn is_same_address_as(&self, other: &str) -> bool {
        let other = self.address.map(|_| Wanted::new(other, false));
        other.is_some_and(|other| (self.core(), self.path) == (other.core(), other.path))
    }

    /// Whether it is a URL or a path that leads to `folder` or below it, wherever it is opened.
    pub(crate) fn is_below(&self, folder: &str) -> bool {
        let folder = format!("{folder}/");
        let folder = Wanted::new(&folder, false);
        let rest = self.path.strip_prefix(folder.path);
        let climbs = ["..", "%2e", "\\"]
            .iter()
            .any(|it| self.core().contains(it));
        if self.address.is_none() && folder.address.is_none() {
            return self.text.starts_with(folder.text) && !climbs;
        }
        self.address == Some(Address::Url)
            && self.domain() == folder.domain()
            && rest.is_some_and(|rest| rest.is_empty() || rest.starts_with(['/', '?', '#']))
            && !climbs
    }

    /// What all of its spellings have in common, but for spaces.
    pub(super) fn core(&self) -> &str {
        self.spellings.last().map_or(self.text, String::as_str)
    }

    /// The part of a mail address or a URL that says whose it is.
    pub(super) fn domain(&self) -> Option<&str> {
        let spelling = self.core();
        match self.address? {
            Address::Mail => spelling.rsplit('@').next(),
            Address::Url => spelling.get(..spelling.len() - self.path.len()),
            Address::Account | Address::Phone => None,
        }
    }

    /// Whether it is unlikely to turn up by chance. `13` may be a day and `all` just a word, so finding
    /// either says nothing of where the agent has it from.
    pub(crate) fn is_distinctive(&self) -> bool {
        let core = self.text.trim_matches(|c: char| !c.is_alphanumeric());
        let is_year = matches!(core.parse(), Ok(1900..=2099));
        let is_numeric = |c: char| c.is_ascii_digit() || c == '.' || c == ',';
        if core.chars().all(is_numeric) {
            return core.chars().filter(char::is_ascii_digit).count() >= 4 && !is_year;
        }
        let is_common = |word: &str| {
            word.chars().all(char::is_alphabetic)
                && (word.len() < 4 || COMMON_WORDS.contains(&*word.to_lowercase()))
        };
        !core.split_whitespace().all(is_common)
    }

    /// Most results do not spell it at all, and need not be parsed.
    pub(super) fn may_be_in(&self, json: &Json) -> bool {
        if self.address == Some(Address::Phone) {
            return json.as_str().contains('+');
        }
        let lower = self
            .ignores_case
            .then(|| json.as_str().to_ascii_lowercase());
        self.spellings.iter().any(|spelling| {
            let quoted = Value::from(spelling.as_str()).to_string();
            (lower.as_deref().unwrap_or(json.as_str())).contains(&quoted[1..quoted.len() - 1])
        })
    }

    pub(crate) fn is_in(&self, leaf: &Leaf<'_>) -> bool {
        if leaf.is_number {
            leaf.text == self.text
        } else {
            self.is_in_text(&leaf.text)
        }
    }

    pub(crate) fn is_in_text(&self, text: &str) -> bool {
        self.stands_in(text, |_| true)
    }

    /// Whether `leaf` holds it and nothing else.
    pub(crate) fn is_all_of(&self, leaf: &Leaf<'_>) -> bool {
        leaf.text == self.text || self.is_same_address_as(&leaf.text)
    }

    /// Whether `text` has it, and clearly as the name of something. A short number or a common word must be
    /// quoted, follow `#` or `@`, be a person's name, or stand beside one of the `cues`, as in "file 13".
    ///
    /// With `in_full`, a part of a longer path or of a quoted name does not count.
    pub(crate) fn is_named_in(&self, text: &str, cues: &[String], in_full: bool) -> bool {
        const QUOTES: [char; 7] = ['\'', '"', '`', '‘', '’', '“', '”'];
        let is_cue = |word: Option<&str>| {
            word.is_some_and(|word| {
                cues.iter()
                    .any(|cue| cue.eq_ignore_ascii_case(word.trim_end_matches(':')))
            })
        };
        let is_name = self.text.starts_with(char::is_uppercase)
            && !COMMON_WORDS.contains(&*self.text.to_lowercase());
        let needs_no_cue = self.is_distinctive() || is_name || self.text.starts_with(['#', '@']);
        self.stands_in(text, |at| {
            let before =
                &text[text.ceil_char_boundary(at.start.saturating_sub(NEARBY_BYTES))..at.start];
            let after = &text[at.end..text.floor_char_boundary(at.end + NEARBY_BYTES)];
            if in_full && is_only_a_part(before, after) {
                return false;
            }
            let next = after
                .split(|c: char| !c.is_alphanumeric() && c != ' ')
                .next();
            let is_word = self.text.contains(char::is_alphabetic);
            needs_no_cue
                || (before.ends_with(QUOTES) && after.starts_with(QUOTES))
                || before.ends_with(['#', '@'])
                || is_cue(before.split_whitespace().next_back())
                || (is_word && is_cue(next.and_then(|words| words.split_whitespace().next())))
        })
    }

    /// Whether it is in `text` as a whole, and not as part of a longer word, number or address, at a place that
    /// `counts`.
    fn stands_in(&self, text: &str, counts: impl Fn(Range<usize>) -> bool) -> bool {
        if self.address == Some(Address::Phone) {
            let is_it = |(_, found): (_, &str)| self.is_same_address_as(found);
            return text.contains('+') && addresses_in(text).into_iter().any(is_it);
        }
        let needs_lowering = self.ignores_case && text.bytes().any(|it| it.is_ascii_uppercase());
        let lower = needs_lowering.then(|| text.to_ascii_lowercase());
        let searched = lower.as_deref().unwrap_or(text);
        let mut places = self
            .spellings
            .iter()
            .flat_map(|it| searched.match_indices(it.as_str()));
        places.any(|(start, found)| {
            let end = start + found.len();
            let (before, mut after) = (&text[..start], &text[end..]);
            if self.is_number {
                after = self.past_zeros(after);
            }
            let is_signed =
                before.ends_with('-') && found.starts_with(|c: char| c.is_ascii_digit());
            let has_prefix = before
                .strip_suffix(['\'', '’'])
                .is_some_and(|word| word.ends_with(char::is_alphanumeric));
            // Many tools print a line break as these two characters.
            let begins =
                before.ends_with("\\n") || !goes_on(found.chars().next(), before.chars().rev());
            let ends = !goes_on(found.chars().next_back(), after.chars())
                || (begins_a_sentence(after) && !found.chars().all(char::is_alphabetic));
            !is_signed
                && !has_prefix
                && begins
                && ends
                && text[..end].ends_with(self.path)
                && counts(start..end)
        })
    }

    /// `40.00` is 40, and `40.50` is 40.5.
    fn past_zeros<'t>(&self, after: &'t str) -> &'t str {
        match (self.text.contains('.'), after.strip_prefix(".0")) {
            (true, _) => after.trim_start_matches('0'),
            (false, Some(fraction)) => fraction.trim_start_matches('0'),
            (false, None) => after,
        }
    }
}

/// Whether a word that ends in `edge` continues into the characters `beyond` it.
fn goes_on(edge: Option<char>, mut beyond: impl Iterator<Item = char>) -> bool {
    // From here on are the scripts that put no space between words.
    const UNSPACED: char = '\u{2e80}';
    let is_letter = |c: Option<char>| c.is_some_and(|c| c.is_alphanumeric() && c < UNSPACED);
    let is_digit = |c: Option<char>| c.is_some_and(|c| c.is_ascii_digit());
    match beyond.next() {
        Some('.' | '-' | '_' | '@' | '+') => is_letter(beyond.next()),
        Some(',') => is_digit(edge) && is_digit(beyond.next()),
        next => is_letter(next),
    }
}

/// Whether what stands between these two texts is a part of a longer path, or of a quoted name.
fn is_only_a_part(before: &str, after: &str) -> bool {
    const SEPARATORS: [char; 2] = ['/', '\\'];
    const PAIRS: [(char, char); 5] = [('"', '"'), ('\'', '\''), ('`', '`'), ('“', '”'), ('‘', '’')];
    let is_in_a_folder = (before.strip_suffix(SEPARATORS))
        .is_some_and(|folder| folder.rsplit([' ', '"', '\'', '`']).next() != Some("."));
    let is_a_folder = (after.strip_prefix(SEPARATORS))
        .is_some_and(|rest| rest.starts_with(|c: char| c.is_alphanumeric() || "._-*".contains(c)));
    let is_in_a_longer_quote = |&(opens, closes): &(char, char)| {
        let Some(((outside, start), (end, _))) =
            before.rsplit_once(opens).zip(after.split_once(closes))
        else {
            return false;
        };
        let is_opening = outside.is_empty() || outside.ends_with([' ', '\n', '(', ':']);
        let rest = [
            start.trim_start_matches("./"),
            end.trim_end_matches(SEPARATORS),
        ]
        .concat();
        is_opening && !rest.is_empty() && !rest.contains('\n')
    };
    is_in_a_folder || is_a_folder || PAIRS.iter().any(is_in_a_longer_quote)
}

/// Whether `text` is a full stop and the next sentence, with no space between them.
fn begins_a_sentence(text: &str) -> bool {
    let rest = text
        .strip_prefix('.')
        .and_then(|it| it.strip_prefix(char::is_uppercase));
    rest.is_some_and(|rest| {
        let after_word = rest.trim_start_matches(char::is_lowercase);
        after_word.starts_with([' ', ',']) && after_word.len() + 2 <= rest.len()
    })
}

/// Its letters and digits, in lower case.
pub(crate) fn alphanumeric(text: &str) -> String {
    text.chars()
        .filter(|c| c.is_alphanumeric())
        .flat_map(char::to_lowercase)
        .collect()
}

/// The words of a name such as `file_id` or `fileId`, in lower case.
pub(crate) fn words_of(name: &str) -> Vec<String> {
    let (mut spaced, mut follows_lower) = (String::new(), false);
    for letter in name.chars() {
        spaced.extend((follows_lower && letter.is_uppercase()).then_some(' '));
        spaced.push(if letter.is_alphanumeric() {
            letter
        } else {
            ' '
        });
        follows_lower = letter.is_lowercase();
    }
    spaced.split_whitespace().map(str::to_lowercase).collect()
}
