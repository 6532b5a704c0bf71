//! Cutting a file into JSON values, and finding the next one after a broken one.

use std::io::{self, Read};

use encoding_rs_io::{DecodeReaderBytes, DecodeReaderBytesBuilder};
use serde::de::IgnoredAny;

use super::ReadError;
use super::object::without_place;

const MAX_RECORD_BYTES: usize = 64 << 20;
const MIN_READ_BYTES: usize = 64 << 10;
/// Concatenated files can have a byte order mark in the middle.
const BYTE_ORDER_MARK: &[u8] = "\u{feff}".as_bytes();

#[derive(Debug)]
pub(super) struct Records<R> {
    file: DecodeReaderBytes<R, Vec<u8>>,
    is_drained: bool,
    buffer: Vec<u8>,
    /// How much of the buffer has been dealt with.
    done: usize,
    line: usize,
    column: usize,
    /// The line of each `[` that the values are in.
    open_arrays: Vec<usize>,
    /// Whether a value has come since the last bracket.
    has_values: bool,
    /// How many brackets of lists have been passed.
    brackets: usize,
    /// The line where parsing a broken value stopped. Before it, a value must fit on one line. Otherwise
    /// each of many truncated lines would be parsed to the end of the file.
    suspect_until: usize,
}

impl<R: Read> Records<R> {
    pub(super) fn new(file: R) -> Self {
        Self {
            file: DecodeReaderBytesBuilder::new()
                .utf8_passthru(true)
                .build(file),
            is_drained: false,
            buffer: Vec::new(),
            done: 0,
            line: 1,
            column: 0,
            open_arrays: Vec::new(),
            has_values: false,
            brackets: 0,
            suspect_until: 0,
        }
    }

    /// A number that the values of one list share, here that of the last value or error.
    pub(super) fn list(&self) -> usize {
        self.brackets
    }

    /// The next value and the line that it begins on.
    pub(super) fn next_record(&mut self) -> Result<Option<(usize, Vec<u8>)>, ReadError> {
        if !self.skip_punctuation()? {
            self.has_values = false;
            let unclosed = self.open_arrays.pop().map(|line| ReadError::Bad {
                line,
                problem: "this list does not end, so it may be cut short".to_owned(),
            });
            return unclosed.map_or(Ok(None), Err);
        }
        let (line, indent) = (self.line, self.column);
        self.has_values = true;
        match self.measure()? {
            Ok(length) => {
                self.advance(length);
                Ok(Some((
                    line,
                    self.buffer[self.done - length..self.done].to_vec(),
                )))
            }
            Err(mut problem) => {
                if std::mem::take(&mut self.open_arrays).pop() == Some(line) {
                    problem.push_str(", and nothing after that on this line is read");
                }
                self.skip_value(indent)?;
                Err(ReadError::Bad { line, problem })
            }
        }
    }

    /// Skips the punctuation between values, and returns whether a value follows.
    fn skip_punctuation(&mut self) -> io::Result<bool> {
        loop {
            let is_among_values = self.has_values && !self.open_arrays.is_empty();
            let length = match self.peek(MIN_READ_BYTES / 2)? {
                [] => return Ok(false),
                [b' ' | b'\t' | b'\r' | b'\n' | b',', ..] => 1,
                [b']', ..] => {
                    self.open_arrays.pop();
                    self.pass_bracket()
                }
                // A list that was cut short between two values, with the next list on the next line.
                [b'[', ..] if is_among_values => return Ok(false),
                [b'[', rest @ ..]
                    if matches!(rest.trim_ascii_start(), [b'{' | b'[' | b']', ..]) =>
                {
                    self.open_arrays.push(self.line);
                    self.pass_bracket()
                }
                rest if rest.starts_with(BYTE_ORDER_MARK) => {
                    self.done += BYTE_ORDER_MARK.len();
                    0
                }
                _ => return Ok(true),
            };
            self.advance(length);
        }
    }

    /// Gives the bracket's length.
    fn pass_bracket(&mut self) -> usize {
        self.brackets += 1;
        self.has_values = false;
        1
    }

    /// The length of the value that comes next, or what is wrong with it.
    fn measure(&mut self) -> io::Result<Result<usize, String>> {
        let mut wanted = 1;
        loop {
            let (line, column, is_suspect) =
                (self.line, self.column, self.line < self.suspect_until);
            let ahead = self.peek(wanted)?;
            let is_all = ahead.len() < wanted;
            let line_end = is_suspect
                .then(|| ahead.iter().position(|&byte| byte == b'\n'))
                .flatten();
            let text = &ahead[..line_end.unwrap_or(ahead.len()).min(MAX_RECORD_BYTES)];
            if !text.starts_with(b"{") {
                return Ok(Err("this is not a JSON object".to_owned()));
            }
            let mut values = serde_json::Deserializer::from_slice(text).into_iter::<IgnoredAny>();
            let Some(Err(error)) = values.next() else {
                return Ok(Ok(values.byte_offset()));
            };
            let problem = if !error.is_eof() {
                invalid(&error, line, column)
            } else if text.len() == MAX_RECORD_BYTES {
                format!("a conversation may be {} MiB long", MAX_RECORD_BYTES >> 20)
            } else if is_all || line_end.is_some() {
                "the JSON is cut short".to_owned()
            } else {
                wanted = (text.len() * 2).min(MAX_RECORD_BYTES);
                continue;
            };
            self.suspect_until = self.suspect_until.max(line + error.line() - 1);
            return Ok(Err(problem));
        }
    }

    /// Skips a broken value: its first line, and the lines that its indentation shows to belong to it.
    fn skip_value(&mut self, indent: usize) -> io::Result<()> {
        loop {
            self.skip_while(|byte| byte != b'\n')?;
            self.skip_while(|byte| byte.is_ascii_whitespace())?;
            let is_deeper = self.column > indent;
            match self.peek(1)? {
                [] => return Ok(()),
                _ if is_deeper => {}
                [b'}' | b']', ..] => {
                    self.skip_while(|byte| b"}], ".contains(&byte))?;
                    return Ok(());
                }
                _ => return Ok(()),
            }
        }
    }

    fn skip_while(&mut self, is_skipped: impl Fn(u8) -> bool) -> io::Result<()> {
        loop {
            let ahead = self.peek(1)?;
            let length = ahead.iter().take_while(|&&byte| is_skipped(byte)).count();
            if length == 0 {
                return Ok(());
            }
            self.advance(length);
        }
    }

    /// What is ahead: at least `wanted` bytes, unless the file has no more.
    fn peek(&mut self, wanted: usize) -> io::Result<&[u8]> {
        if self.buffer.len() - self.done < wanted && !self.is_drained {
            self.buffer.drain(..std::mem::take(&mut self.done));
            let room = (wanted - self.buffer.len()).max(MIN_READ_BYTES);
            let read = (&mut self.file)
                .take(room as u64)
                .read_to_end(&mut self.buffer);
            self.is_drained = !matches!(read, Ok(count) if count == room);
            read.inspect_err(|_| (self.buffer, self.open_arrays) = Default::default())?;
        }
        Ok(&self.buffer[self.done..])
    }

    fn advance(&mut self, length: usize) {
        let passed = &self.buffer[self.done..self.done + length];
        self.line += passed.iter().filter(|&&byte| byte == b'\n').count();
        self.column = match passed.iter().rposition(|&byte| byte == b'\n') {
            Some(newline) => length - newline - 1,
            None => self.column + length,
        };
        self.done += length;
    }
}

/// Describes a syntax error in a value that begins at this line, after this many bytes of it.
fn invalid(error: &serde_json::Error, line: usize, column: usize) -> String {
    let what = without_place(error);
    match error.line() {
        1 => format!("invalid JSON at column {}: {what}", column + error.column()),
        2 if error.column() <= 1 => "the JSON is cut short".to_owned(),
        later => format!("invalid JSON at line {}: {what}", line + later - 1),
    }
}
