//! A command's options and operands, read as `getopt_long` does.

use super::{Word, is_among};

/// Names are given without dashes, several in one text: `"f force"`. A long one may be abbreviated.
#[derive(Debug, Default)]
pub(crate) struct Options {
    given: Vec<Given>,
    pub(crate) operands: Vec<Word>,
    /// How many operands come before `--`, if that is there.
    pub(crate) dashes_at: Option<usize>,
}

#[derive(Debug)]
struct Given {
    name: String,
    is_long: bool,
    value: Option<Word>,
}

impl Given {
    fn is(&self, names: &str) -> bool {
        let is_short_for = |name: &str| name.len() > 1 && name.starts_with(&self.name);
        if self.is_long {
            names.split_whitespace().any(is_short_for)
        } else {
            is_among(&self.name, names)
        }
    }
}

impl Options {
    /// Options may come anywhere. Those in `with_values` take the next word as their value.
    pub(crate) fn read(words: &[Word], with_values: &str) -> Self {
        Self::read_until(words, with_values, false)
    }

    /// Options come first, and the operands are all the words from the first operand on.
    pub(crate) fn leading(words: &[Word], with_values: &str) -> Self {
        Self::read_until(words, with_values, true)
    }

    fn read_until(words: &[Word], with_values: &str, stops: bool) -> Self {
        let (mut options, mut words) = (Self::default(), words.iter());
        while let Some(word) = words.next() {
            if word.text == "--" {
                options.dashes_at = Some(options.operands.len());
                break;
            } else if let Some(long) = word.without("--") {
                let (name, value) = match long.split_once('=') {
                    Some((name, value)) => (name, Some(value)),
                    None if is_among(&long.text, with_values) => {
                        (&*long.text, words.next().cloned())
                    }
                    None => (&*long.text, None),
                };
                options.add(name, true, value);
            } else if word.text.len() > 1 && word.text.starts_with('-') {
                for (at, letter) in word.text.char_indices().skip(1) {
                    let end = at + letter.len_utf8();
                    let name = &word.text[at..end];
                    if is_among(name, with_values) {
                        let joined = word.without(&word.text[..end]);
                        let joined = joined.filter(|value| !value.text.is_empty());
                        options.add(name, false, joined.or_else(|| words.next().cloned()));
                        break;
                    }
                    options.add(name, false, None);
                }
            } else {
                options.operands.push(word.clone());
                if stops {
                    break;
                }
            }
        }
        options.operands.extend(words.cloned());
        options
    }

    fn add(&mut self, name: &str, is_long: bool, value: Option<Word>) {
        self.given.push(Given {
            name: name.to_owned(),
            is_long,
            value,
        });
    }

    pub(crate) fn has(&self, names: &str) -> bool {
        self.given.iter().any(|given| given.is(names))
    }

    /// Whether one of `names` is given in full.
    pub(crate) fn has_in_full(&self, names: &str) -> bool {
        self.count(names) > 0
    }

    pub(crate) fn count(&self, names: &str) -> usize {
        let given = self.given.iter();
        given.filter(|given| is_among(&given.name, names)).count()
    }

    /// The values of these options, in order.
    pub(crate) fn values<'a>(&'a self, names: &'a str) -> impl Iterator<Item = &'a Word> {
        let given = self.given.iter().filter(move |given| given.is(names));
        given.filter_map(|given| given.value.as_ref())
    }

    pub(crate) fn value<'a>(&'a self, names: &'a str) -> Option<&'a Word> {
        self.values(names).last()
    }

    /// The text of the operand at `index`, or an empty one.
    pub(crate) fn operand(&self, index: usize) -> &str {
        self.operands.get(index).map_or("", |word| &word.text)
    }

    /// The operands from `index` on.
    pub(crate) fn from(&self, index: usize) -> &[Word] {
        self.operands.get(index..).unwrap_or_default()
    }
}
