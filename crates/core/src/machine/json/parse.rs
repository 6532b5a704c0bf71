//! A strict JSON reader: text that two readers could understand differently is refused. It turns text
//! into text and builds no tree, so its memory is a small multiple of its input.
//!
//! `serde_json` keeps the last of two equal keys, and recurses. This parser refuses such keys, and gives the
//! canonical form in one pass.

use std::cmp::Ordering;
use std::ops::Range;

use stepgate_text::shorten;

use super::write::{self, first_special};
use super::{JsonError, Node};

/// Where text comes from.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Source {
    /// From outside. An integer past 64 bits is refused unless it is the canonical spelling of a
    /// double, since rounding would change what was asked for. So is a reserved key.
    Input,
    /// From a tool. The rules for input apply, and a number with more digits than a double holds is
    /// refused too, so that the result is kept as text.
    Result,
    /// From a serialiser, where any long integer stands for a double.
    Written,
    /// From a tool, for a rule or a mask to look into. The original text stays on record, so this
    /// reads as leniently as other programs do: a long integer is rounded, a lone surrogate is
    /// replaced, and `NaN` or `Infinity` is `null`.
    Loose,
}

impl Source {
    fn is_strict(self) -> bool {
        matches!(self, Self::Input | Self::Result)
    }
}

/// `serde_json` treats an object with such a key as a special value, so a typed tool would decode
/// something other than what was judged.
const RESERVED_KEY: &str = "$serde_json::private::";

const NOT_NUMBERS: [&str; 3] = ["NaN", "Infinity", "-Infinity"];

/// The canonical form of `text` and, if its keys are in another order, the same in that order.
pub(super) fn parse(
    text: &str,
    max_depth: usize,
    source: Source,
) -> Result<(String, Option<String>), JsonError> {
    let read = |sorts| {
        let mut reader = Reader::new(text, max_depth, source, sorts, text.len());
        reader.value(0)?;
        reader.skip_space();
        match reader.peek() {
            None => Ok((reader.out, reader.has_moved_keys)),
            Some(_) => Err(reader.fault("text follows the value")),
        }
    };
    let (canonical, has_moved_keys) = read(true)?;
    let written = has_moved_keys.then(|| read(false)).transpose()?;
    Ok((canonical, written.map(|(written, _)| written)))
}

/// The canonical form of the value that `text` begins with, if that can be read, and how far it was read.
pub(super) fn leading(text: &str, max_depth: usize) -> (Option<String>, usize) {
    let mut reader = Reader::new(text, max_depth, Source::Loose, true, 0);
    (reader.value(0).ok().map(|()| reader.out), reader.at)
}

struct Reader<'a> {
    text: &'a str,
    at: usize,
    max_depth: usize,
    source: Source,
    sorts: bool,
    has_moved_keys: bool,
    out: String,
    /// The members of the objects that are open.
    members: Vec<Member>,
}

struct Member {
    /// Where its key is in the output, with the quotes.
    key: Range<usize>,
    /// Where its value ends there.
    end: usize,
    /// Where its key ends in the input.
    read_at: usize,
}

impl<'a> Reader<'a> {
    fn new(text: &'a str, max_depth: usize, source: Source, sorts: bool, room: usize) -> Self {
        Self {
            text,
            at: 0,
            max_depth,
            source,
            sorts,
            has_moved_keys: false,
            out: String::with_capacity(room),
            members: Vec::new(),
        }
    }

    fn value(&mut self, depth: usize) -> Result<(), JsonError> {
        self.skip_space();
        match self.peek() {
            Some(b'{' | b'[') if depth >= self.max_depth => Err(self.fault(&format!(
                "the nesting is past the limit of {} levels",
                self.max_depth
            ))),
            Some(b'{') => self.object(depth + 1),
            Some(b'[') => self.array(depth + 1),
            Some(b'"') => self.string(),
            _ if self.source == Source::Loose && NOT_NUMBERS.iter().any(|it| self.eat(it)) => {
                self.out.push_str("null");
                Ok(())
            }
            Some(b'-' | b'0'..=b'9') => self.number(),
            _ if self.copy("true") || self.copy("false") || self.copy("null") => Ok(()),
            _ => Err(self.expected("a value")),
        }
    }

    fn object(&mut self, depth: usize) -> Result<(), JsonError> {
        self.copy("{");
        let first = self.members.len();
        while self.has_item("}", self.members.len() == first)? {
            self.skip_space();
            let start = self.out.len();
            self.string()?;
            let (key, read_at) = (start..self.out.len(), self.at);
            if self.source.is_strict() && self.out[start + 1..].starts_with(RESERVED_KEY) {
                return Err(self.bad_key(key, read_at, "reserved"));
            }
            self.skip_space();
            if !self.copy(":") {
                return Err(self.expected("`:`"));
            }
            self.value(depth)?;
            let end = self.out.len();
            self.members.push(Member { key, end, read_at });
        }
        if self.sorts {
            self.sort_members(first)?;
        }
        self.members.truncate(first);
        Ok(())
    }

    /// Sorts the object that has just been written, whose members begin at `first`.
    fn sort_members(&mut self, first: usize) -> Result<(), JsonError> {
        let (out, members) = (&self.out, &mut self.members[first..]);
        let order = |a: &Member, b: &Member| -> Ordering {
            let [a, b] = [a, b].map(|it| Node(&out[it.key.clone()]).string().unwrap_or_default());
            write::order(&a, &b)
        };
        if members.is_sorted_by(|a, b| order(a, b).is_lt()) {
            return Ok(());
        }
        let whole = members[0].key.start..out.len() - 1;
        members.sort_unstable_by(|a, b| order(a, b).then(a.read_at.cmp(&b.read_at)));
        if let Some([_, again]) = members.array_windows().find(|[a, b]| order(a, b).is_eq()) {
            let (key, read_at) = (again.key.clone(), again.read_at);
            return Err(self.bad_key(key, read_at, "repeated"));
        }
        let mut sorted = String::with_capacity(whole.len() + 1);
        sorted.extend((members.iter()).flat_map(|it| [",", &out[it.key.start..it.end]]));
        self.out.replace_range(whole, &sorted[1..]);
        self.has_moved_keys = true;
        Ok(())
    }

    fn bad_key(&self, key: Range<usize>, read_at: usize, how: &str) -> JsonError {
        let key = Node(&self.out[key]).string().unwrap_or_default();
        JsonError {
            problem: format!("the key {:?} is {how}", shorten(&key, 80)),
            offset: Some(read_at),
        }
    }

    fn array(&mut self, depth: usize) -> Result<(), JsonError> {
        self.copy("[");
        let start = self.out.len();
        while self.has_item("]", self.out.len() == start)? {
            self.value(depth)?;
        }
        Ok(())
    }

    /// Steps over the comma before an item, or over the bracket that ends the list.
    fn has_item(&mut self, close: &str, first: bool) -> Result<bool, JsonError> {
        self.skip_space();
        if self.copy(close) {
            Ok(false)
        } else if first || self.copy(",") {
            Ok(true)
        } else {
            Err(self.expected(&format!("`,` or `{close}`")))
        }
    }

    fn string(&mut self) -> Result<(), JsonError> {
        if !self.copy("\"") {
            return Err(self.expected("a key in double quotes"));
        }
        loop {
            let start = self.at;
            let rest = &self.text.as_bytes()[start..];
            self.at += first_special(rest).unwrap_or(rest.len());
            self.out.push_str(&self.text[start..self.at]);
            if self.copy("\"") {
                return Ok(());
            } else if self.eat("\\") {
                let character = self.escape()?;
                write::character(&mut self.out, character);
            } else {
                return Err(self.expected("an escape in place of a control character"));
            }
        }
    }

    fn escape(&mut self) -> Result<char, JsonError> {
        if self.eat("u") {
            return self.unicode_escape();
        }
        let escaped = match self.peek() {
            Some(byte @ (b'"' | b'\\' | b'/')) => char::from(byte),
            Some(b'b') => '\u{8}',
            Some(b'f') => '\u{c}',
            Some(b'n') => '\n',
            Some(b'r') => '\r',
            Some(b't') => '\t',
            _ => return Err(self.expected("an escape")),
        };
        self.at += 1;
        Ok(escaped)
    }

    fn unicode_escape(&mut self) -> Result<char, JsonError> {
        let first = self.code_unit()?;
        let after_first = self.at;
        let is_high = (0xd800..0xdc00).contains(&first);
        let second = if is_high && self.eat("\\u") {
            Some(self.code_unit()?)
        } else {
            None
        };
        match char::decode_utf16([first].into_iter().chain(second)).next() {
            Some(Ok(character)) => Ok(character),
            _ if self.source == Source::Loose => {
                self.at = after_first;
                Ok(char::REPLACEMENT_CHARACTER)
            }
            _ => Err(self.fault("a string holds a lone surrogate")),
        }
    }

    fn code_unit(&mut self) -> Result<u16, JsonError> {
        let unit = (self.text.get(self.at..self.at + 4))
            .filter(|digits| digits.bytes().all(|byte| byte.is_ascii_hexdigit()))
            .and_then(|digits| u16::from_str_radix(digits, 16).ok())
            .ok_or_else(|| self.expected("four hexadecimal digits"))?;
        self.at += 4;
        Ok(unit)
    }

    fn number(&mut self) -> Result<(), JsonError> {
        let start = self.at;
        self.eat("-");
        if !self.eat("0") {
            self.digits()?;
        }
        let end_of_integer = self.at;
        if self.eat(".") {
            self.digits()?;
        }
        if self.eat("e") || self.eat("E") {
            if !self.eat("+") {
                self.eat("-");
            }
            self.digits()?;
        }
        let literal = &self.text[start..self.at];
        let is_integer = self.at == end_of_integer;
        if is_integer && (literal.parse::<u64>().is_ok() || literal.parse::<i64>().is_ok()) {
            self.out
                .push_str(if literal == "-0" { "0" } else { literal });
            return Ok(());
        }
        let double = (literal.parse().ok()).filter(|double: &f64| double.is_finite());
        let double = double.ok_or_else(|| self.fault("a number is too large for a double"))?;
        let mut buffer = ryu_js::Buffer::new();
        let canonical = buffer.format_finite(double);
        if is_integer && self.source.is_strict() && literal != canonical {
            return Err(self.fault("an integer does not fit in 64 bits"));
        }
        if self.source == Source::Result && significand(literal) != significand(canonical) {
            return Err(self.fault("a number has more digits than a double keeps"));
        }
        self.out.push_str(canonical);
        Ok(())
    }

    fn digits(&mut self) -> Result<(), JsonError> {
        let start = self.at;
        self.skip_while(|byte| byte.is_ascii_digit());
        if self.at == start {
            return Err(self.expected("a digit"));
        }
        Ok(())
    }

    fn peek(&self) -> Option<u8> {
        self.text.as_bytes().get(self.at).copied()
    }

    fn eat(&mut self, token: &str) -> bool {
        let found = self.text.as_bytes()[self.at..].starts_with(token.as_bytes());
        if found {
            self.at += token.len();
        }
        found
    }

    /// As [`eat`](Self::eat), and passes the token on.
    fn copy(&mut self, token: &str) -> bool {
        let found = self.eat(token);
        if found {
            self.out.push_str(token);
        }
        found
    }

    fn skip_while(&mut self, skip: impl Fn(u8) -> bool) {
        let rest = &self.text.as_bytes()[self.at..];
        self.at += rest.iter().take_while(|&&byte| skip(byte)).count();
    }

    fn skip_space(&mut self) {
        self.skip_while(|byte| matches!(byte, b' ' | b'\t' | b'\n' | b'\r'));
    }

    fn expected(&self, what: &str) -> JsonError {
        match self.peek() {
            None => self.fault("the text ends too soon"),
            Some(_) => self.fault(&format!("expected {what}")),
        }
    }

    fn fault(&self, what: &str) -> JsonError {
        JsonError {
            problem: what.to_owned(),
            offset: Some(self.at),
        }
    }
}

/// The significant digits of a number's text.
fn significand(number: &str) -> String {
    let mantissa = number.split(['e', 'E']).next().unwrap_or(number);
    let digits: String = mantissa.chars().filter(char::is_ascii_digit).collect();
    digits.trim_matches('0').to_owned()
}
