//! The patterns in a rule: for a command, for a path and for the name of an MCP tool.

use glob::{MatchOptions, Pattern};

use crate::shell::is_among;

const READING_VERBS: &str = "get list read search find show view describe fetch query check count";

/// Whether `word` fits one of the globs in `choices`, which have `|` between them.
fn fits(choices: &str, word: &str) -> bool {
    choices.split('|').any(|choice| {
        choice == word
            || (choice.contains('*') && Pattern::new(choice).is_ok_and(|it| it.matches(word)))
    })
}

/// Whether a command fits a pattern such as `docker compose down -v|--volumes`.
///
/// The operands come in order, where `...` stands for any number of them. An option may come anywhere.
pub(super) fn fits_command(pattern: &str, program: &str, args: &[String]) -> bool {
    let mut words = pattern.split_whitespace();
    if !words.next().is_some_and(|programs| fits(programs, program)) {
        return false;
    }
    let (options, operands): (Vec<_>, Vec<_>) = words.partition(|word| word.starts_with('-'));
    options.iter().all(|option| has_option(option, args)) && begins_with(&operands, args)
}

pub(super) fn has_option(choices: &str, args: &[String]) -> bool {
    args.iter().any(|arg| {
        let (name, value) = arg.split_once('=').unwrap_or((arg, ""));
        let is_cluster = name.len() <= 4 && name.starts_with('-') && !name.starts_with("--");
        let mut letters = name.chars().skip(1).filter(|_| is_cluster);
        !is_among(value, "false none")
            && (fits(choices, name)
                || fits(choices, arg)
                || letters.any(|letter| fits(choices, &format!("-{letter}"))))
    })
}

/// Whether the command only explains itself, or says what it would do.
pub(super) fn does_nothing(args: &[String]) -> bool {
    let own = args.split(|arg| arg == "--").next().unwrap_or_default();
    let is_value = |at: usize| at > 0 && own[at - 1].starts_with('-') && !own[at - 1].contains('=');
    let asks_for_help = own
        .iter()
        .enumerate()
        .any(|(at, arg)| is_among(arg, "--help -help") && !is_value(at));
    let is_noted = own.iter().any(|arg| is_among(arg, "--note -m --message"));
    let is_bare = own
        .last()
        .is_some_and(|last| is_among(last, "-h --version"))
        && !is_value(own.len() - 1);
    asks_for_help || is_bare || (has_option("--dry-run|--dryrun", own) && !is_noted)
}

/// A word after an option may be that option's value, so it may be passed over.
fn begins_with(operands: &[&str], args: &[String]) -> bool {
    // Whether the first so many of `operands` have been met.
    let mut reached = vec![false; operands.len() + 1];
    reached[0] = true;
    let mut may_be_a_value = false;
    for arg in args {
        let is_option = arg.starts_with(['-', '+']);
        let mut next = vec![false; reached.len()];
        for (at, operand) in operands.iter().enumerate() {
            let is_gap = *operand == "...";
            reached[at + 1] |= reached[at] && is_gap;
            next[at] |= reached[at] && (is_option || may_be_a_value || is_gap);
            next[at + 1] |= reached[at] && !is_option && fits(operand, arg);
        }
        if reached[operands.len()] {
            return true;
        }
        (reached, may_be_a_value) = (next, is_option && !arg.contains('='));
    }
    reached[operands.len()]
}

/// As in a `.gitignore`: a pattern with no `/` fits a name at any depth, and a folder stands for all in it.
pub(super) fn fits_path(pattern: &str, path: &str) -> bool {
    let options = MatchOptions {
        case_sensitive: false,
        require_literal_separator: true,
        require_literal_leading_dot: false,
    };
    let pattern = pattern.trim_end_matches('/');
    let Ok(glob) = Pattern::new(pattern) else {
        return false;
    };
    if !pattern.contains('/') {
        return path.split('/').any(|name| glob.matches_with(name, options));
    }
    let mut ends = path
        .match_indices('/')
        .map(|(at, _)| at)
        .chain([path.len()]);
    ends.any(|end| glob.matches_with(&path[..end], options))
}

/// Whether the name of an MCP tool, such as `deleteBranch` or `slack_post_message`, has `verb` in it.
pub(super) fn has_verb(name: &str, verb: &str) -> bool {
    let words = words_of(name);
    words.iter().any(|word| word == verb) && !is_for_reading(name)
}

/// Whether the name of an MCP tool says that it only reads.
pub(crate) fn is_for_reading(name: &str) -> bool {
    let words = words_of(name);
    words
        .first()
        .is_some_and(|word| is_among(word, READING_VERBS))
        && !words.iter().any(|word| is_among(word, "and or"))
}

fn words_of(name: &str) -> Vec<String> {
    let mut spaced = String::new();
    for letter in name.chars() {
        if letter.is_uppercase() && spaced.ends_with(char::is_lowercase) {
            spaced.push(' ');
        }
        spaced.push(if letter.is_alphanumeric() {
            letter
        } else {
            ' '
        });
    }
    spaced.split_whitespace().map(str::to_lowercase).collect()
}
