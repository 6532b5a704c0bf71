//! One word of a command, as far as it can be known without running anything.

use std::path::{Path, PathBuf};

use glob::{MatchOptions, Pattern};

/// A glob that matches more files than this is not expanded further.
const MAX_MATCHES: usize = 5000;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Certainty {
    #[default]
    Exact,
    /// It stands for the files that its pattern matches.
    Glob,
    /// Its start is known, and a later part is not. That part is `*` in its pattern.
    Partial,
    Unknown,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Word {
    /// Its value. A part that is not known stands as it was written, such as `$NAME`.
    pub(crate) text: String,
    /// A glob that matches all that it may be. `**` comes only from a search, as by `find`.
    pub(crate) pattern: String,
    pub(crate) certainty: Certainty,
}

impl Word {
    pub(crate) fn exact(text: impl Into<String>) -> Self {
        let text = text.into();
        Self {
            pattern: Pattern::escape(&text),
            text,
            certainty: Certainty::Exact,
        }
    }

    /// Text outside quotes, where `*`, `?` and `[…]` match files.
    pub(crate) fn unquoted(text: &str) -> Self {
        let mut pattern = text.replace("[^", "[!");
        while pattern.contains("**") {
            pattern = pattern.replace("**", "*");
        }
        if !text.contains(['*', '?', '[']) || Pattern::new(&pattern).is_err() {
            return Self::exact(text);
        }
        Self {
            text: text.to_owned(),
            pattern,
            certainty: Certainty::Glob,
        }
    }

    pub(crate) fn unknown(written: impl Into<String>) -> Self {
        Self {
            text: written.into(),
            pattern: "*".to_owned(),
            certainty: Certainty::Unknown,
        }
    }

    /// The files of this `name`, which may be a glob, at any depth in this folder.
    pub(crate) fn searched_for(&self, name: &str) -> Self {
        let below = Self {
            text: "/**/".to_owned(),
            pattern: "/**/".to_owned(),
            certainty: Certainty::Glob,
        };
        self.then(&below).then(&Self::unquoted(name))
    }

    pub(crate) fn is_exact(&self) -> bool {
        self.certainty == Certainty::Exact
    }

    pub(crate) fn is_unknown(&self) -> bool {
        self.certainty == Certainty::Unknown
    }

    /// This word with `next` joined on.
    pub(crate) fn then(&self, next: &Self) -> Self {
        if self.text.is_empty() {
            return next.clone();
        }
        let is_second_star = self.pattern.ends_with('*') && next.pattern.starts_with('*');
        Self {
            text: format!("{}{}", self.text, next.text),
            pattern: format!("{}{}", self.pattern, &next.pattern[is_second_star.into()..]),
            certainty: self.certainty.max(next.certainty.min(Certainty::Partial)),
        }
    }

    /// What is left after `prefix`, which holds no wildcard.
    pub(crate) fn without(&self, prefix: &str) -> Option<Self> {
        let text = self.text.strip_prefix(prefix)?;
        if self.is_exact() {
            return Some(Self::exact(text));
        }
        Some(match self.pattern.strip_prefix(prefix) {
            Some(pattern) if !text.starts_with(['$', '`']) => Self {
                text: text.to_owned(),
                pattern: pattern.to_owned(),
                certainty: self.certainty,
            },
            _ => Self::unknown(text),
        })
    }

    /// The two sides of `NAME=VALUE` or the like.
    pub(crate) fn split_once(&self, separator: char) -> Option<(&str, Self)> {
        let end = self.text.find(separator)?;
        Some((&self.text[..end], self.without(&self.text[..=end])?))
    }

    /// Its last part, if it is a path.
    pub(crate) fn name(&self) -> &str {
        let text = self.text.trim_end_matches('/');
        text.rsplit('/').next().unwrap_or(text)
    }

    /// This path, made absolute.
    pub(crate) fn starting_at(&self, folder: &Self) -> Self {
        if self.is_unknown() || self.text.starts_with('/') {
            return self.clone();
        }
        folder.then(&Self::exact("/")).then(self)
    }

    /// This absolute path with `.` and `..` worked out as text, as `cd` does.
    pub(crate) fn tidied(self) -> Self {
        if self.is_unknown() {
            return self;
        }
        let tidy = |path: &str| {
            let mut parts = Vec::new();
            for part in path.split('/') {
                match part {
                    "" | "." => {}
                    ".." => drop(parts.pop()),
                    _ => parts.push(part),
                }
            }
            format!("/{}", parts.join("/"))
        };
        let (text, pattern) = (tidy(&self.text), tidy(&self.pattern));
        if pattern == Pattern::escape(&text) {
            return Self::exact(text);
        }
        Self {
            text,
            pattern,
            ..self
        }
    }

    /// The folder before its first wildcard, and the rest of its pattern.
    pub(crate) fn fixed_part(&self) -> (PathBuf, String) {
        let (mut texts, mut fixed) = (self.text.split('/'), PathBuf::from("/"));
        let mut patterns = self.pattern.split('/').peekable();
        while let Some(text) = texts.next()
            && patterns
                .next_if(|it| *it == Pattern::escape(text))
                .is_some()
        {
            fixed.push(text);
        }
        (fixed, Vec::from_iter(patterns).join("/"))
    }

    /// If this absolute path comes from a search: the folder that is searched, and the names that are found.
    pub(crate) fn search(&self) -> Option<(PathBuf, Pattern)> {
        let (_, name) = self.pattern.rsplit_once("/**/")?;
        let first = name.split('/').next().unwrap_or(name);
        Some((self.fixed_part().0, Pattern::new(first).ok()?))
    }

    /// The paths that this absolute path stands for now. A search is not carried out.
    pub(crate) fn matches(&self) -> Vec<PathBuf> {
        let options = MatchOptions {
            require_literal_leading_dot: true,
            ..MatchOptions::new()
        };
        match self.certainty {
            Certainty::Exact => vec![self.text.clone().into()],
            Certainty::Unknown => Vec::new(),
            _ if self.search().is_some() => Vec::new(),
            // With that option, the library would not even match `.env*`.
            _ => {
                let is_for_hidden = self.pattern.contains("/.") && self.name().starts_with('.');
                let options = if is_for_hidden {
                    MatchOptions::new()
                } else {
                    options
                };
                let found = glob::glob_with(&self.pattern, options)
                    .into_iter()
                    .flatten();
                let is_entry = |path: &PathBuf| !path.to_string_lossy().ends_with("/.");
                let found = found.flatten().filter(is_entry);
                let found = found.filter(|path| path.file_name().is_some());
                found.take(MAX_MATCHES).collect()
            }
        }
    }
}

impl From<&Path> for Word {
    fn from(path: &Path) -> Self {
        Self::exact(path.to_string_lossy())
    }
}
