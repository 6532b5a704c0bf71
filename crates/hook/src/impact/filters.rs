//! Programs that read files, and print what they make of them.

use std::path::Path;

use glob::Pattern;

use super::Examiner;
use super::files::text_of;
use crate::shell::{Command, GREP_VALUES, Options, Word, is_among};

/// These show the files that are their operands, and change none.
pub(super) const READERS: &str = "cat head tail less more nl tac rev od hexdump strings base64 base32 cut \
    paste column fold comm diff bat zcat";

impl Examiner<'_> {
    /// Says whether `command` is such a program, and writes no file that it does not name.
    pub(super) fn text_filter(&mut self, command: &Command) -> bool {
        // The operands after the expression, which an option may give in place of the first.
        let files = |options: &Options, giving: &str| {
            options
                .from(usize::from(!options.has_in_full(giving)))
                .to_vec()
        };
        let mut is_understood = true;
        let (files, is_in_place) = match &*command.program {
            "grep" | "egrep" | "fgrep" | "rg" | "ag" => {
                let options = command.options(GREP_VALUES);
                if options.has_in_full("l L c q files files-with-matches count quiet") {
                    return true;
                }
                let mut files = files(&options, "e f regexp file");
                if options.has_in_full("r R recursive hidden u") {
                    files.extend(found_env_files(command, &options, &files));
                }
                (files, false)
            }
            "sed" | "gsed" => {
                let mut options = command.options("e f l expression file");
                options.operands.retain(|word| !word.text.is_empty());
                let mut scripts = options
                    .values("e expression")
                    .chain(options.operands.first());
                is_understood = !scripts.any(|script| writes_a_file(&script.text));
                (
                    files(&options, "e f expression file"),
                    options.has("i I in-place"),
                )
            }
            "awk" | "gawk" | "mawk" => {
                let options = command.options("F v f i");
                let program = options.operand(0);
                is_understood = !(options.has("f")
                    || program.contains(['>', '|'])
                    || program.contains("system"));
                (
                    files(&options, "f"),
                    options.values("i").any(|it| it.text == "inplace"),
                )
            }
            "jq" | "yq" => {
                let options = command.options("arg argjson slurpfile rawfile indent o p");
                // Each of these options has a second value, which looks like an operand.
                let before = options.count("arg argjson slurpfile rawfile");
                let has_verb = is_among(options.operand(0), "e eval ea eval-all");
                let files = options.from(before + usize::from(has_verb) + 1).to_vec();
                (files, options.has_in_full("i inplace in-place"))
            }
            "sort" | "uniq" | "xxd" => {
                let is_sort = command.program == "sort";
                let options = command.options(if is_sort {
                    "o k t T S output"
                } else {
                    "f l s w"
                });
                let written = if is_sort {
                    options.value("o output")
                } else {
                    options.operands.get(1)
                };
                self.each(command, &Vec::from_iter(written.cloned()), Self::edit);
                (options.operands.clone(), false)
            }
            "head" | "tail" => (command.options("n c").operands, false),
            "cut" if shows_only_names(command) => return true,
            "cut" => (command.options("d f c b").operands, false),
            program if is_among(program, READERS) => (command.options("").operands, false),
            _ => return false,
        };
        if is_in_place {
            self.each(command, &files, Self::edit);
        } else if !command.is_exported {
            self.each(command, &files, Self::read);
        }
        is_understood
    }
}

/// Whether `command` keeps only what comes before the `=` of each line.
pub(super) fn shows_only_names(command: &Command) -> bool {
    let options = command.options("d f");
    let is = |name, value: &str| options.value(name).is_some_and(|it| it.text == value);
    match &*command.program {
        "cut" => is("d", "=") && is("f", "1"),
        "sed" => options.operand(0).starts_with("s/=.*/"),
        _ => false,
    }
}

/// Sed's `w FILE`, as a command or as a flag.
fn writes_a_file(script: &str) -> bool {
    let mut places = script
        .match_indices("w ")
        .map(|(at, _)| script[..at].chars().next_back());
    places.any(|before| before.is_none_or(|it| !it.is_alphabetic() || matches!(it, 'g' | 'p')))
}

/// The `.env` files at the top of the folders of a recursive search, if it would show a line of theirs.
fn found_env_files(command: &Command, options: &Options, folders: &[Word]) -> Vec<Word> {
    let patterns = options.values("e regexp").chain(options.operands.first());
    let sought = Vec::from_iter(
        patterns
            .flat_map(|it| it.text.split(['|', '\\']))
            .filter(|it| !it.is_empty()),
    );
    let fits = |glob: &Word, name: &str| Pattern::new(&glob.text).is_ok_and(|it| it.matches(name));
    let is_shown = |path: &Path| {
        let name = Word::from(path).name().to_owned();
        let is_included =
            !options.has("include") || options.values("include").any(|it| fits(it, &name));
        let text = text_of(path).unwrap_or_default();
        let has = |part: &&str| {
            text.contains(part)
                || (options.has("i") && text.to_lowercase().contains(&part.to_lowercase()))
        };
        is_included
            && !options.values("exclude").any(|it| fits(it, &name))
            && sought.iter().any(has)
    };
    let here = [Word::exact(".")];
    let folders = if folders.is_empty() {
        &here[..]
    } else {
        folders
    };
    let found = folders.iter().flat_map(|it| {
        command
            .path(it)
            .tidied()
            .then(&Word::unquoted("/.env*"))
            .matches()
    });
    found
        .filter(|path| is_shown(path))
        .map(|path| path.as_path().into())
        .collect()
}
