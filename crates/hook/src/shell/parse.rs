//! From text to a tree, by `brush-parser`, with repairs where that differs from Bash.

use brush_parser::word::{self, WordPiece};
use brush_parser::{ParserOptions, Token, ast};

/// The parser recurses for each bracket and block, and its time doubles with each open parenthesis or brace.
const MAX_BRACKETS: usize = 500;
const MAX_BRACES: usize = 8;
const MAX_PARENTHESES: usize = 12;
const MAX_BLOCKS: usize = 2000;

pub(super) fn program(text: &str) -> Result<ast::Program, String> {
    if deepest(text, b"({[", b")}]") > MAX_BRACKETS {
        return Err("it is nested too deeply".to_owned());
    }
    // With an empty tag and no line after it, the tokenizer would never end.
    let text = &format!("{text}\n\n");
    let tokens = brush_parser::uncached_tokenize_str(text, &Default::default());
    let tokens = tokens.map_err(|error| error.to_string())?;
    let tokens = with_inner_subshells(with_whole_words(tokens, text));
    check_nesting(&tokens)?;
    brush_parser::parse_tokens(&tokens, &ParserOptions::default())
        .map_err(|error| error.to_string())
}

/// On the line of a `<<`, the tokenizer gives what is inside `${…}` or `$(…)` as tokens of their own, just
/// before the word that should hold them. This puts them back.
fn with_whole_words(tokens: Vec<Token>, text: &str) -> Vec<Token> {
    if !text.contains("<<") {
        return tokens;
    }
    let span = |token: &Token| token.location().start.index..token.location().end.index;
    let (mut whole, chars) = (Vec::new(), Vec::from_iter(text.chars()));
    for mut token in tokens {
        let (outer, before) = (span(&token), whole.len());
        let is_inside = |it: &mut Token| outer.start < span(it).start && span(it).end <= outer.end;
        while whole.pop_if(is_inside).is_some() {}
        if whole.len() < before
            && let (Token::Word(word, _), Some(written)) = (&mut token, chars.get(outer))
        {
            *word = String::from_iter(written).trim_start().to_owned();
        }
        whole.push(token);
    }
    whole
}

/// The parser takes `( (a) )` for the arithmetic `((a))`. A line break between the two keeps them apart.
fn with_inner_subshells(tokens: Vec<Token>) -> Vec<Token> {
    let opens = |token: &Token| matches!(token, Token::Operator(sign, _) if sign == "(");
    let mut kept: Vec<Token> = Vec::new();
    for token in tokens {
        let is_apart = |last: &Token| last.location().end.index + 1 < token.location().end.index;
        if opens(&token)
            && kept
                .last()
                .is_some_and(|last| opens(last) && is_apart(last))
        {
            kept.push(Token::Operator("\n".to_owned(), token.location().clone()));
        }
        kept.push(token);
    }
    kept
}

/// How many brackets are open at most, whether they are the shell's or in a text.
fn deepest(text: &str, opening: &[u8], closing: &[u8]) -> usize {
    let depths = text.bytes().scan(0_usize, |depth, byte| {
        *depth = (*depth + usize::from(opening.contains(&byte)))
            .saturating_sub(closing.contains(&byte).into());
        Some(*depth)
    });
    depths.max().unwrap_or(0)
}

fn check_nesting(tokens: &[Token]) -> Result<(), String> {
    let (mut open, mut blocks) = (0_usize, 0);
    for token in tokens {
        match token.to_str() {
            "(" => open += 1,
            ")" => open = open.saturating_sub(1),
            "{" | "if" | "do" | "case" | "!" => blocks += 1,
            _ => {}
        }
        if open > MAX_PARENTHESES || blocks > MAX_BLOCKS {
            return Err("it is nested too deeply".to_owned());
        }
    }
    Ok(())
}

/// A word with the text of each `$(cat <<EOF …)` taken out. The parser would read quotes and parentheses
/// in that text as the shell's.
pub(super) struct Lifted {
    pub(super) word: String,
    texts: Vec<String>,
}

impl Lifted {
    pub(super) fn new(mut rest: &str) -> Self {
        let (mut word, mut texts) = (String::new(), Vec::new());
        while let Some(body) = first_body(rest) {
            word += &rest[..body.start];
            word += &Self::mark(texts.len());
            texts.push(rest[body.clone()].to_owned());
            rest = &rest[body.end..];
        }
        word += rest;
        Self { word, texts }
    }

    /// `part` of the word, with its texts back in place.
    pub(super) fn restore(&self, part: &str) -> String {
        let texts = self.texts.iter().enumerate();
        texts.fold(part.to_owned(), |part, (index, text)| {
            part.replace(&Self::mark(index), text)
        })
    }

    fn mark(index: usize) -> String {
        format!("\u{e000}{index}\u{e001}")
    }
}

/// Where the first here-document inside a substitution has its text.
fn first_body(word: &str) -> Option<std::ops::Range<usize>> {
    let inside = word.find("$(")?;
    let operator = inside + word[inside..].find("<<")?;
    let (line, body) = word[operator + 2..].split_once('\n')?;
    let tag = line.trim_start_matches('-').split_whitespace().next()?;
    let tag = brush_parser::unquote_str(tag);
    let (start, mut length) = (word.len() - body.len(), 0_usize);
    for line in body.split_inclusive('\n') {
        if line.trim_matches(['\t', '\n']) == tag {
            return Some(start..start + length.saturating_sub(1));
        }
        length += line.len();
    }
    None
}

/// The pieces of a word, or of a here-document's text, each with its place in it.
pub(super) fn pieces(text: &str, is_document: bool) -> Option<Vec<word::WordPieceWithSource>> {
    if !text.contains(['$', '`', '\\', '\'', '"', '~']) {
        return Some(vec![word::WordPieceWithSource {
            piece: WordPiece::Text(text.to_owned()),
            start_index: 0,
            end_index: text.len(),
        }]);
    }
    let parse = if is_document {
        word::parse_heredoc
    } else {
        word::parse
    };
    parse(text, &ParserOptions::default()).ok()
}

/// The words that `a{b,c}` stands for. Of a long range of numbers, only the first few and the last are given.
pub(super) fn braces(text: &str, most: usize) -> Option<Vec<String>> {
    use word::{BraceExpressionMember as Member, BraceExpressionOrText as Part};

    fn spell(parts: &[Part], most: usize) -> Option<Vec<String>> {
        let mut words = vec![String::new()];
        for part in parts {
            let mut endings = Vec::new();
            match part {
                Part::Text(text) => endings.push(text.clone()),
                Part::Expr(members) => {
                    for member in members {
                        endings.extend(match member {
                            Member::Child(parts) => spell(parts, most)?,
                            Member::NumberSequence { start, end, .. } => {
                                let between = (*start.min(end)..*start.max(end)).take(most / 16);
                                let numbers = between.chain([*start.max(end)]);
                                numbers.map(|number| number.to_string()).collect()
                            }
                            Member::CharSequence { start, end, .. } => {
                                (*start..=*end).map(String::from).collect()
                            }
                        });
                    }
                }
            }
            if words.len() * endings.len() > most {
                return None;
            }
            let joined = |word: &String| Vec::from_iter(endings.iter().map(|it| word.clone() + it));
            words = words.iter().flat_map(joined).collect();
        }
        Some(words)
    }

    // The parser panics on a number that is too large.
    let is_too_large = |digits: &str| digits.len() > 18;
    let is_readable = deepest(text, b"{", b"}") <= MAX_BRACES
        && !text
            .split(|it: char| !it.is_ascii_digit())
            .any(is_too_large);
    if !text.contains('{') || !(text.contains(',') || text.contains("..")) || !is_readable {
        return Some(vec![text.to_owned()]);
    }
    match word::parse_brace_expansions(text, &ParserOptions::default()) {
        Ok(Some(parts)) => spell(&parts, most),
        _ => Some(vec![text.to_owned()]),
    }
}
