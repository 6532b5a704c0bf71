//! A strict JSON reader: text that two readers could understand differently is refused.

use serde_json::{Map, Number, Value};

use super::write::first_special;
use crate::value::shorten;

/// Why text or a value is not usable JSON.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{problem}{}", offset.map(|at| format!(" (at byte {at})")).unwrap_or_default())]
pub struct JsonError {
    problem: String,
    offset: Option<usize>,
}

impl JsonError {
    /// What is wrong, without where.
    pub fn problem(&self) -> &str {
        &self.problem
    }

    /// The byte of the text at which it was found, if text was being read.
    pub fn offset(&self) -> Option<usize> {
        self.offset
    }

    pub(super) fn from_serde(error: serde_json::Error) -> Self {
        Self {
            problem: shorten(&error.to_string(), 400),
            offset: None,
        }
    }
}

/// Where text comes from.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Source {
    /// From outside. An integer past 64 bits is refused, since rounding would change what was
    /// asked for, and so is a reserved key.
    Input,
    /// From a tool. As input, and a number with more digits than a double keeps is refused too, so
    /// that the text is kept in its place.
    Result,
    /// From a serialiser. Canonical text spells the double `1e20` with twenty zeros.
    Written,
}

/// `serde_json` takes an object with such a key for a value in disguise, so a typed tool would
/// decode something other than what was judged.
const RESERVED_KEY: &str = "$serde_json::private::";

pub(super) fn parse(text: &str, max_depth: usize, source: Source) -> Result<Value, JsonError> {
    let mut reader = Reader {
        text,
        at: 0,
        max_depth,
        source,
    };
    let value = reader.value(0)?;
    reader.skip_space();
    match reader.peek() {
        None => Ok(value),
        Some(_) => Err(reader.fault("text follows the value")),
    }
}

struct Reader<'a> {
    text: &'a str,
    at: usize,
    max_depth: usize,
    source: Source,
}

impl Reader<'_> {
    fn value(&mut self, depth: usize) -> Result<Value, JsonError> {
        self.skip_space();
        match self.peek() {
            Some(b'{' | b'[') if depth >= self.max_depth => Err(self.fault(&format!(
                "the nesting is past the limit of {} levels",
                self.max_depth
            ))),
            Some(b'{') => self.object(depth + 1),
            Some(b'[') => self.array(depth + 1),
            Some(b'"') => self.string().map(Value::String),
            Some(b'-' | b'0'..=b'9') => self.number().map(Value::Number),
            _ if self.eat("true") => Ok(Value::Bool(true)),
            _ if self.eat("false") => Ok(Value::Bool(false)),
            _ if self.eat("null") => Ok(Value::Null),
            _ => Err(self.expected("a value")),
        }
    }

    fn object(&mut self, depth: usize) -> Result<Value, JsonError> {
        self.at += 1;
        let mut members = Map::new();
        while self.has_item("}", members.is_empty())? {
            self.skip_space();
            let key = self.string()?;
            if self.source != Source::Written && key.starts_with(RESERVED_KEY) {
                return Err(self.fault(&format!("the key {:?} is reserved", shorten(&key, 80))));
            }
            if members.contains_key(&key) {
                return Err(self.fault(&format!("the key {:?} is repeated", shorten(&key, 80))));
            }
            self.skip_space();
            if !self.eat(":") {
                return Err(self.expected("`:`"));
            }
            members.insert(key, self.value(depth)?);
        }
        Ok(Value::Object(members))
    }

    fn array(&mut self, depth: usize) -> Result<Value, JsonError> {
        self.at += 1;
        let mut items = Vec::new();
        while self.has_item("]", items.is_empty())? {
            items.push(self.value(depth)?);
        }
        Ok(Value::Array(items))
    }

    /// Steps over the comma before an item, or over the bracket that ends the list.
    fn has_item(&mut self, close: &str, first: bool) -> Result<bool, JsonError> {
        self.skip_space();
        if self.eat(close) {
            Ok(false)
        } else if first || self.eat(",") {
            Ok(true)
        } else {
            Err(self.expected(&format!("`,` or `{close}`")))
        }
    }

    fn string(&mut self) -> Result<String, JsonError> {
        if !self.eat("\"") {
            return Err(self.expected("a key in double quotes"));
        }
        let mut string = String::new();
        loop {
            let start = self.at;
            let rest = &self.text.as_bytes()[start..];
            self.at += first_special(rest).unwrap_or(rest.len());
            string.push_str(&self.text[start..self.at]);
            if self.eat("\"") {
                return Ok(string);
            } else if self.eat("\\") {
                string.push(self.escape()?);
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
        let is_high = (0xd800..0xdc00).contains(&first);
        let second = match is_high && self.eat("\\u") {
            true => Some(self.code_unit()?),
            false => None,
        };
        match char::decode_utf16([first].into_iter().chain(second)).next() {
            Some(Ok(character)) => Ok(character),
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

    fn number(&mut self) -> Result<Number, JsonError> {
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
        if self.at == end_of_integer {
            if let Ok(integer) = literal.parse::<u64>() {
                return Ok(integer.into());
            } else if let Ok(integer) = literal.parse::<i64>() {
                return Ok(integer.into());
            } else if self.source != Source::Written {
                return Err(self.fault("an integer does not fit in 64 bits"));
            }
        }
        let double = literal
            .parse()
            .ok()
            .filter(|double: &f64| double.is_finite());
        let double = double.ok_or_else(|| self.fault("a number is too large for a double"))?;
        let is_rounded =
            || significand(literal) != significand(ryu_js::Buffer::new().format_finite(double));
        Number::from_f64(double)
            .filter(|_| self.source != Source::Result || !is_rounded())
            .ok_or_else(|| self.fault("a number has more digits than a double keeps"))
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
