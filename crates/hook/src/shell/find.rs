//! What a `find` command finds, and what it does with that.

use super::{Word, is_among};

#[derive(Debug, Default)]
pub(crate) struct Find {
    /// All that it may find. Tests other than a name only narrow that, and are left out.
    pub(crate) found: Vec<Word>,
    pub(crate) deletes: bool,
    /// The commands of `-exec` and its kin.
    pub(crate) commands: Vec<Vec<Word>>,
    /// The files that `-fprint` and its kin write.
    pub(crate) written: Vec<Word>,
}

impl Find {
    pub(crate) fn read(args: &[Word]) -> Self {
        let mut words = args.iter().peekable();
        while words
            .next_if(|it| is_among(&it.text, "-H -L -P -E -x --"))
            .is_some()
        {}
        let mut roots = Vec::new();
        while let Some(root) = words.next_if(|word| !word.text.starts_with(['-', '(', '!'])) {
            roots.push(root.clone());
        }
        if roots.is_empty() {
            roots.push(Word::exact("."));
        }

        let mut find = Self::default();
        // The name that each side of an `-o` asks for. `None` is a side that does nothing with its files.
        let mut sides = vec![Some("*".to_owned())];
        let mut is_negated = false;
        while let Some(word) = words.next() {
            let side = sides.len() - 1;
            match &*word.text {
                "-o" | "-or" | "," => sides.push(Some("*".to_owned())),
                "-prune" if !Self::acts_before_the_next_side(words.clone()) => sides[side] = None,
                "-empty" if !is_negated => sides[side] = None,
                "-name" | "-iname" | "-path" | "-ipath" | "-wholename" => {
                    let name = words
                        .next()
                        .filter(|name| !name.is_unknown() && !is_negated);
                    if let (Some(name), Some(side)) = (name, &mut sides[side]) {
                        let part = Self::telling_part(&name.text);
                        *side = if word.text.starts_with("-i") {
                            in_either_case(part)
                        } else {
                            part.to_owned()
                        };
                    }
                }
                "-regex" => {
                    let names = words
                        .next()
                        .and_then(|it| names_in_regex(&it.text))
                        .filter(|_| !is_negated);
                    if let (Some([name]), Some(side)) = (names.as_deref(), &mut sides[side]) {
                        side.clone_from(name);
                    }
                }
                "-delete" => find.deletes = true,
                "-exec" | "-execdir" | "-ok" | "-okdir" => {
                    let command = words.by_ref().take_while(|it| !is_among(&it.text, "; +"));
                    find.commands.push(command.cloned().collect());
                }
                "-fprint" | "-fprint0" | "-fprintf" | "-fls" => {
                    find.written.extend(words.next().cloned());
                }
                _ => {}
            }
            if is_negated && word.text == "(" {
                words.by_ref().find(|word| word.text == ")");
            }
            is_negated = is_among(&word.text, "! -not");
        }
        for name in sides.iter().flatten() {
            (find.found).extend(roots.iter().map(|root| root.searched_for(name)));
        }
        find
    }

    fn acts_before_the_next_side<'a>(rest: impl Iterator<Item = &'a Word>) -> bool {
        let mut side = rest.take_while(|word| !is_among(&word.text, "-o -or"));
        side.any(|word| is_among(&word.text, "-delete -exec -execdir -print -print0"))
    }

    /// The last part of a path's pattern that says something, as `cache` in `*/cache/*`.
    fn telling_part(pattern: &str) -> &str {
        let mut parts = pattern.rsplit('/');
        parts
            .find(|part| !matches!(*part, "" | "*" | "."))
            .unwrap_or("*")
    }
}

fn in_either_case(pattern: &str) -> String {
    if pattern.contains('[') {
        return "*".to_owned();
    }
    let either = |letter: char| match letter {
        'a'..='z' | 'A'..='Z' => format!(
            "[{}{}]",
            letter.to_ascii_lowercase(),
            letter.to_ascii_uppercase()
        ),
        _ => letter.into(),
    };
    pattern.chars().map(either).collect()
}

/// Globs for the names that a simple regular expression finds, such as `(__pycache__|\.pyc$)`.
pub(super) fn names_in_regex(regex: &str) -> Option<Vec<String>> {
    let glob = |choice: &str| {
        let (choice, end) = choice
            .strip_suffix('$')
            .map_or((choice, "*"), |start| (start, ""));
        let plain = choice.trim_start_matches(".*").replace(r"\.", ".");
        let is_plain = |it: char| it.is_alphanumeric() || "._-[]".contains(it);
        (!plain.is_empty() && plain.chars().all(is_plain)).then(|| format!("*{plain}{end}"))
    };
    regex
        .trim_matches(['(', ')'])
        .split('|')
        .map(glob)
        .collect()
}
