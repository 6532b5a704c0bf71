//! The patterns of `matches`, which mean what they do in CEL.

use std::convert::Infallible;

use regex::{Regex, RegexBuilder};
use regex_syntax::ast::parse::Parser;
use regex_syntax::ast::{self, AssertionKind, Ast, ClassPerlKind, ClassSetItem, Span, Visitor};

const MAX_COMPILED_BYTES: usize = 2 << 20;

/// `\w`, `\d`, `\s` and `\b` know only ASCII, as in RE2. In the `regex` crate they take any script, so
/// `^\w+$` would pass a name with a letter that only looks Latin.
pub(super) fn compile(written: &str) -> Result<Regex, String> {
    let tree = Parser::new()
        .parse(written)
        .map_err(|error| error.kind().to_string())?;
    let Ok(changes) = ast::visit(&tree, Changes::default());
    let mut pattern = written.to_owned();
    for (span, text) in changes.into_iter().rev() {
        pattern.replace_range(span.start.offset..span.end.offset, &text);
    }
    let built = RegexBuilder::new(&pattern)
        .size_limit(MAX_COMPILED_BYTES)
        .build();
    built.map_err(|error| {
        let error = error.to_string();
        let why = error.lines().last().unwrap_or_default();
        why.trim_start_matches("error: ").to_owned()
    })
}

/// What to write in place of parts of a pattern, in order.
#[derive(Default)]
struct Changes(Vec<(Span, String)>);

impl Changes {
    fn class(&mut self, class: &ast::ClassPerl) {
        let members = match class.kind {
            ClassPerlKind::Digit => "0-9",
            ClassPerlKind::Space => r"\t\n\f\r\x20",
            ClassPerlKind::Word => "0-9A-Za-z_",
        };
        let not = if class.negated { "^" } else { "" };
        self.0.push((class.span, format!("[{not}{members}]")));
    }
}

impl Visitor for Changes {
    type Output = Vec<(Span, String)>;
    type Err = Infallible;

    fn finish(self) -> Result<Self::Output, Infallible> {
        Ok(self.0)
    }

    fn visit_pre(&mut self, node: &Ast) -> Result<(), Infallible> {
        match node {
            Ast::ClassPerl(class) => self.class(class),
            Ast::Assertion(it) if it.kind == AssertionKind::WordBoundary => {
                self.0.push((it.span, r"(?-u:\b)".to_owned()));
            }
            Ast::Assertion(it) if it.kind == AssertionKind::NotWordBoundary => {
                self.0.push((it.span, r"(?-u:\B)".to_owned()));
            }
            _ => {}
        }
        Ok(())
    }

    fn visit_class_set_item_pre(&mut self, item: &ClassSetItem) -> Result<(), Infallible> {
        if let ClassSetItem::Perl(class) = item {
            self.class(class);
        }
        Ok(())
    }
}
