//! Working out a word: braces, `~`, variables, substitutions and splitting.

use brush_parser::word::{
    Parameter, ParameterExpr, SpecialParameter, TildeExpr, WordPiece, WordPieceWithSource,
};
use stepgate_process::is_secret_name;

use super::escapes::unescape;
use super::parse::{self, Lifted};
use super::walk::{Io, Walker};
use super::{Stream, Word};

const MAX_WORDS: usize = 4096;
/// How much all the words of a command line may come to, so that a loop cannot double a value for ever.
const MAX_BYTES: usize = 32 << 20;

/// The words that one written word comes to.
#[derive(Default)]
struct Fields {
    done: Vec<Word>,
    open: Option<Word>,
}

impl Fields {
    fn join(&mut self, part: &Word) {
        self.open = Some(self.open.take().unwrap_or_default().then(part));
    }

    fn end(&mut self) {
        self.done.extend(self.open.take());
    }

    fn add(&mut self, values: &[Word], is_quoted: bool) {
        for (index, value) in values.iter().enumerate() {
            if index > 0 {
                self.end();
            }
            if is_quoted || !value.is_exact() {
                self.join(value);
                continue;
            }
            for (index, part) in value.text.split(char::is_whitespace).enumerate() {
                if index > 0 {
                    self.end();
                }
                if !part.is_empty() {
                    self.join(&Word::unquoted(part));
                }
            }
        }
    }

    fn into_words(mut self) -> Vec<Word> {
        self.end();
        self.done
    }
}

impl Walker<'_> {
    /// An argument.
    pub(super) fn words(&mut self, written: &str) -> Vec<Word> {
        let lifted = Lifted::new(written);
        let Some(spellings) = parse::braces(&lifted.word, MAX_WORDS) else {
            return vec![Word::unknown(written)];
        };
        let mut fields = Fields::default();
        for spelling in spellings {
            self.expand(&spelling, &lifted, false, false, &mut fields);
            fields.end();
        }
        self.within_limits(fields.into_words(), written)
    }

    fn within_limits(&mut self, words: Vec<Word>, written: &str) -> Vec<Word> {
        self.bytes += words.iter().map(|word| word.text.len()).sum::<usize>();
        if self.bytes > MAX_BYTES || words.len() > MAX_WORDS {
            self.give_up("its arguments expand to too much text".to_owned());
            return vec![Word::unknown(written)];
        }
        words
    }

    /// The right side of an assignment, which is not split. A list of files stays a list.
    pub(super) fn value(&mut self, written: &str) -> Vec<Word> {
        let (lifted, mut fields) = (Lifted::new(written), Fields::default());
        self.expand(&lifted.word, &lifted, true, false, &mut fields);
        self.within_limits(fields.into_words(), written)
    }

    /// The text of a here-document whose tag has no quotes.
    pub(super) fn document(&mut self, written: &str) -> String {
        let mut fields = Fields::default();
        self.expand(written, &Lifted::new(""), true, true, &mut fields);
        Vec::from_iter(fields.into_words().into_iter().map(|word| word.text)).join(" ")
    }

    fn expand(
        &mut self,
        text: &str,
        lifted: &Lifted,
        is_quoted: bool,
        is_document: bool,
        fields: &mut Fields,
    ) {
        match parse::pieces(text, is_document) {
            Some(pieces) => self.add_pieces(&pieces, text, lifted, is_quoted, fields),
            None => {
                self.give_up(format!(
                    "cannot read `{}`",
                    stepgate_text::shorten(text, 60)
                ));
                fields.join(&Word::unknown(text));
            }
        }
    }

    fn add_pieces(
        &mut self,
        pieces: &[WordPieceWithSource],
        text: &str,
        lifted: &Lifted,
        is_quoted: bool,
        fields: &mut Fields,
    ) {
        for piece in pieces {
            let written = text.get(piece.start_index..piece.end_index);
            let written = lifted.restore(written.unwrap_or("$_"));
            let exact = |text: &str| Word::exact(lifted.restore(text));
            match &piece.piece {
                WordPiece::Text(text) if is_quoted => fields.join(&exact(text)),
                WordPiece::Text(text) => fields.join(&Word::unquoted(text)),
                WordPiece::SingleQuotedText(text) => fields.join(&exact(text)),
                WordPiece::AnsiCQuotedText(text) => fields.join(&exact(&unescape(text))),
                WordPiece::EscapeSequence(text) if text == "\\\n" => {}
                WordPiece::EscapeSequence(text) => fields.join(&exact(&text[1..])),
                WordPiece::DoubleQuotedSequence(inner)
                | WordPiece::GettextDoubleQuotedSequence(inner) => {
                    if inner.is_empty() {
                        fields.join(&Word::default());
                    }
                    self.add_pieces(inner, text, lifted, true, fields);
                }
                WordPiece::TildeExpansion(tilde) => {
                    let value = match tilde {
                        TildeExpr::Home => self.variable("HOME"),
                        TildeExpr::WorkingDir => self.variable("PWD"),
                        _ => None,
                    };
                    fields.add(&value.unwrap_or_else(|| vec![Word::unknown(written)]), true);
                }
                WordPiece::ParameterExpansion(expression) => {
                    let value = self.parameter(expression, &written);
                    let value = value.unwrap_or_else(|| vec![Word::unknown(written)]);
                    fields.add(&value, is_quoted);
                }
                WordPiece::CommandSubstitution(script)
                | WordPiece::BackquotedCommandSubstitution(script) => {
                    let value = match self.substitute(&lifted.restore(script)) {
                        Stream::Text(text) if !text.contains('$') => {
                            vec![Word::exact(text.trim_end_matches('\n'))]
                        }
                        Stream::Paths(paths) => paths,
                        _ => vec![Word::unknown(written)],
                    };
                    fields.add(&value, is_quoted);
                }
                WordPiece::ArithmeticExpression(sum) => {
                    self.run_substitutions_in(&sum.value);
                    fields.join(&Word::exact("0").then(&Word::unknown(written)));
                }
            }
        }
    }

    fn substitute(&mut self, script: &str) -> Stream {
        let io = Io {
            is_captured: true,
            ..Io::default()
        };
        self.in_subshell(|walker| walker.script(script, &io))
    }

    /// For text whose value does not matter, though a command inside it would run.
    pub(super) fn run_substitutions_in(&mut self, text: &str) {
        if text.contains("$(") || text.contains('`') {
            self.nested(|walker| drop(walker.document(text)));
        }
    }

    fn parameter(&mut self, expression: &ParameterExpr, written: &str) -> Option<Vec<Word>> {
        use ParameterExpr as Is;
        match expression {
            Is::Parameter {
                parameter,
                indirect: false,
            }
            | Is::IndicateErrorIfNullOrUnset { parameter, .. } => self.look_up(parameter),
            Is::UseDefaultValues {
                parameter,
                default_value,
                ..
            }
            | Is::AssignDefaultValues {
                parameter,
                default_value,
                ..
            } => {
                let default = self.nested(|it| it.value(default_value.as_deref().unwrap_or("")));
                let is_set = matches!(parameter, Parameter::Named(name) if self.is_set(name));
                match self.look_up(parameter) {
                    Some(value) if value.iter().any(|word| !word.text.is_empty()) => Some(value),
                    None if is_set => None,
                    _ => default,
                }
            }
            Is::RemoveSmallestSuffixPattern {
                parameter,
                pattern: Some(ending),
                ..
            } if !ending.contains(['$', '`']) => {
                let values = self.look_up(parameter)?;
                values.iter().map(|it| without_ending(it, ending)).collect()
            }
            Is::ReplaceSubstring {
                parameter,
                pattern,
                replacement,
                ..
            } if !written[1..].contains(['$', '`', '*', '?', '[', '\\']) => {
                let new = replacement.as_deref().unwrap_or_default();
                let replaced = |word: Word| Word {
                    text: word.text.replacen(pattern, new, 1),
                    pattern: word.pattern.replacen(pattern, new, 1),
                    ..word
                };
                Some(self.look_up(parameter)?.into_iter().map(replaced).collect())
            }
            _ => {
                self.run_substitutions_in(written.get(1..).unwrap_or_default());
                None
            }
        }
    }

    fn look_up(&self, parameter: &Parameter) -> Option<Vec<Word>> {
        match parameter {
            Parameter::Named(name) | Parameter::NamedWithAllIndices { name, .. } => {
                self.variable(name)
            }
            Parameter::Positional(number) => {
                let index = usize::try_from(*number).ok()?.checked_sub(1)?;
                Some(vec![self.shell.arguments.get(index)?.clone()])
            }
            Parameter::Special(SpecialParameter::AllPositionalParameters { .. }) => {
                Some(self.shell.arguments.clone())
            }
            _ => None,
        }
    }

    fn is_set(&self, name: &str) -> bool {
        self.shell.variables.contains_key(name) || self.environment.contains_key(name)
    }

    /// Of the variables that the shell starts with, only paths are filled in. Any other may be a secret,
    /// and what is filled in is recorded.
    pub(super) fn variable(&self, name: &str) -> Option<Vec<Word>> {
        if let ("PWD", [folder]) = (name, &self.shell.folders[..]) {
            return Some(vec![folder.clone()]);
        }
        if let Some(value) = self.shell.variables.get(name) {
            return Some(value.clone());
        }
        let value = self.environment.get(name)?;
        let is_path = value.starts_with('/') && !is_secret_name(name) && name != "PWD";
        is_path.then(|| vec![Word::exact(value)])
    }
}

/// `${name%ending}`, for a plain ending, `.*` or `/*`.
fn without_ending(word: &Word, ending: &str) -> Option<Word> {
    let cut = |text: &str| match ending.strip_suffix('*') {
        Some(start @ ("." | "/")) => Some(text.rsplit_once(start)?.0.to_owned()),
        _ => Some(text.strip_suffix(ending)?.to_owned()),
    };
    Some(Word {
        text: cut(&word.text)?,
        pattern: cut(&word.pattern)?,
        certainty: word.certainty,
    })
}
