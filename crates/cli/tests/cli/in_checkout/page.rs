//! A page of the manual, as the commands and code in it.

use std::collections::VecDeque;
use std::fs;

use super::root;

/// The fenced blocks of one page, each with its language. A test must take them all.
pub(crate) struct Page(VecDeque<(String, String)>);

impl Page {
    pub(crate) fn guide(name: &str) -> Self {
        Self::at(&format!("docs/guides/{name}.md"))
    }

    pub(super) fn at(path: &str) -> Self {
        let text = fs::read_to_string(root().join(path)).unwrap();
        let blocks = text.split("```").skip(1).step_by(2);
        let blocks = blocks.map(|block| block.split_once('\n').unwrap());
        Self(VecDeque::from_iter(blocks.map(|(language, text)| {
            (language.to_owned(), text.to_owned())
        })))
    }

    #[track_caller]
    pub(crate) fn block(&mut self, language: &str) -> String {
        let (found, text) = self.0.pop_front().unwrap();
        assert_eq!(found, language, "{text}");
        text
    }

    /// The next block's commands, each without the `start` that it must have.
    #[track_caller]
    pub(crate) fn commands<const N: usize>(&mut self, start: &str) -> [String; N] {
        let block = self.block("sh");
        let rests = block
            .lines()
            .map(|line| line.strip_prefix(start).expect(line).to_owned());
        Vec::from_iter(rests).try_into().unwrap()
    }

    #[track_caller]
    pub(crate) fn finish(self) {
        assert_eq!(self.0, []);
    }
}
