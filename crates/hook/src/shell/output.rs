//! What some simple programs print, so that a pipe or a substitution can be followed.

use std::path::Path;

use super::escapes::unescape;
use super::{Command, Find, Options, Stream, Word, is_among};

/// Stands for the name that `mktemp` makes up.
pub(super) const TEMPORARY_NAME: &str = "tmp.XXXXXXXXXX";
/// The options of `grep` and its kin that take a value.
pub(crate) const GREP_VALUES: &str = "e f m A B C d D g t T regexp file include exclude \
                                      exclude-dir max-count glob iglob type context";

/// `folders` are where the shell may be, and `temporary` is its `TMPDIR`.
pub(super) fn of(command: &Command, folders: &[Word], temporary: Option<Vec<Word>>) -> Stream {
    let options = command.options("");
    let here = || Word::exact(".");
    let all_below = |roots: &[Word]| {
        let roots = if roots.is_empty() { &[here()] } else { roots };
        Stream::Paths(roots.iter().map(|root| root.searched_for("*")).collect())
    };
    let only = options
        .operands
        .first()
        .filter(|_| options.operands.len() == 1);
    let is_listed = |word: &Word| {
        !options.has("d")
            && folders
                .iter()
                .any(|it| Path::new(&word.starting_at(it).text).is_dir())
    };
    match (&*command.program, &command.stdin) {
        ("grep" | "egrep", Stream::Paths(paths))
            if let ([all], Some(pattern)) = (&paths[..], only)
                && let Some(top) = all
                    .text
                    .strip_suffix("/**/*")
                    .filter(|_| !options.has("v i"))
                && let Some(names) = super::find::names_in_regex(&pattern.text) =>
        {
            Stream::Paths(
                names
                    .iter()
                    .map(|name| Word::unquoted(top).searched_for(name))
                    .collect(),
            )
        }
        ("echo", _) => echo(&command.args),
        ("printf", _) => printf(&command.args),
        ("tee", stdin) => stdin.clone(),
        ("cat", stdin) if is_among(options.operand(0), "- /dev/stdin") => stdin.clone(),
        ("cat", stdin) if options.operands.is_empty() => stdin.clone(),
        ("cat", _) => Stream::File,
        ("sort" | "uniq" | "head" | "tail" | "tr", stdin @ Stream::Environment) => stdin.clone(),
        ("grep" | "egrep" | "sort" | "uniq" | "head" | "tail", stdin @ Stream::Paths(_)) => {
            stdin.clone()
        }
        ("env" | "printenv", _) if options.operands.is_empty() => Stream::Environment,
        ("set" | "export", _) if command.args.iter().all(|it| it.text == "-p") => {
            Stream::Environment
        }
        ("pwd", _) => Stream::Paths(folders.to_vec()),
        ("mktemp", _) => Stream::Paths(vec![temporary_file(command, temporary)]),
        ("which" | "realpath" | "readlink", _) => Stream::Paths(options.operands),
        ("command", _) if options.has("v") => Stream::Paths(options.operands),
        ("dirname", _) if let Some(path) = only.filter(|it| it.is_exact()) => {
            let folder = Path::new(&path.text).parent().filter(|it| *it != "");
            Stream::Paths(vec![folder.map_or_else(here, Word::from)])
        }
        ("basename", _) if let Some(path) = only.filter(|it| it.is_exact()) => {
            Stream::Paths(vec![Word::exact(path.name())])
        }
        ("find", _) => Stream::Paths(Find::read(&command.args).found),
        ("ls", _) if options.operands.is_empty() || only.is_some_and(is_listed) => {
            Stream::Paths(vec![Word::unquoted("*")])
        }
        ("ls", _) => Stream::Paths(options.operands),
        ("grep" | "rg", _) if options.has("l L files-with-matches") => {
            let options = command.options(GREP_VALUES);
            all_below(options.from(usize::from(!options.has("e regexp files"))))
        }
        ("git", _) if options.has_in_full("show-toplevel") => match folders {
            [folder] if folder.is_exact() => {
                let top = crate::repository::top_of(Path::new(&folder.text));
                top.map_or(Stream::Unknown, |top| Stream::Paths(vec![top.into()]))
            }
            _ => Stream::Unknown,
        },
        ("git", _) if is_among(options.operand(0), "ls-files grep") => all_below(&[]),
        ("git", _) if options.has_in_full("name-only") => all_below(&[]),
        ("" | "cd" | "true" | ":" | "set" | "export" | "[" | "test", _) => Stream::Nothing,
        _ => Stream::Unknown,
    }
}

/// `words` on one line. A part that is not known stays as it was written, and so stays unknown to a shell
/// that reads the line.
pub(super) fn line(words: &[Word]) -> Stream {
    let is_glob = |word: &Word| word.certainty == super::Certainty::Glob;
    if !words.is_empty() && words.iter().all(is_glob) {
        return Stream::Paths(words.to_vec());
    }
    Stream::Text(joined(words) + "\n")
}

pub(super) fn joined(words: &[Word]) -> String {
    Vec::from_iter(words.iter().map(|word| word.text.as_str())).join(" ")
}

fn echo(args: &[Word]) -> Stream {
    let flags = args
        .iter()
        .take_while(|it| is_among(&it.text, "-n -e -E -ne -en"));
    let (flags, words) = args.split_at(flags.count());
    match line(words) {
        Stream::Text(text) if flags.iter().any(|flag| flag.text.contains('e')) => {
            Stream::Text(unescape(&text))
        }
        printed => printed,
    }
}

fn printf(args: &[Word]) -> Stream {
    let options = Options::leading(args, "v");
    let (format, mut values) = (unescape(options.operand(0)), options.from(1).iter());
    let mut text = String::new();
    loop {
        let (left, mut rest) = (values.len(), format.as_str());
        while let Some((before, after)) = rest.split_once('%') {
            let mut value = || values.next().map_or("", |value| &value.text);
            text += before;
            match after.chars().next() {
                Some('%') => text.push('%'),
                Some('s' | 'd') => text += value(),
                Some('b') => text += &unescape(value()),
                _ => return Stream::Unknown,
            }
            rest = &after[1..];
        }
        text += rest;
        if values.len() == 0 || values.len() == left {
            return Stream::Text(text);
        }
    }
}

fn temporary_file(command: &Command, temporary: Option<Vec<Word>>) -> Word {
    let options = command.options("p suffix");
    let usual = temporary.and_then(|mut folder| folder.pop());
    let folder = match (options.value("p tmpdir"), options.operands.first()) {
        (Some(folder), _) => folder.clone(),
        (None, Some(template)) if !options.has("t tmpdir") => return template.clone(),
        _ => usual.unwrap_or_else(|| Word::exact("/tmp")),
    };
    folder.then(&Word::exact(format!("/{TEMPORARY_NAME}")))
}
