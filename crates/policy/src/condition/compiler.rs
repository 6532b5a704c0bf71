//! From the expressions of one policy, as they are written, to those that are worked out.

use std::collections::{BTreeMap, BTreeSet};

use regex::Regex;
use stepgate_core::ToolSpec;

use super::check::Checker;
use super::rewrite::{TYPES, rewrite};
use super::shape::Shape;
use super::syntax::{Parsed, depth};
use super::{Expression, Library, VARIABLES};
use crate::PolicyError;
use crate::table::Text;

const MAX_VALUES: usize = 256;
const RESERVED: [&str; 5] = ["true", "false", "null", "in", "optional"];

pub(crate) struct Compiler<'a> {
    source: &'a str,
    tools: &'a [ToolSpec],
    names: Vec<&'a str>,
    values: BTreeMap<&'a str, (Parsed<'a>, Expression)>,
    patterns: Vec<Regex>,
    warnings: Vec<PolicyError>,
}

impl<'a> Compiler<'a> {
    pub(crate) fn new(
        source: &'a str,
        values: &'a BTreeMap<Text, Text>,
        tools: &'a [ToolSpec],
    ) -> Result<Self, PolicyError> {
        let mut this = Self {
            source,
            tools,
            names: values.keys().map(|name| name.get_ref().as_str()).collect(),
            values: BTreeMap::new(),
            patterns: Vec::new(),
            warnings: Vec::new(),
        };
        for (name, text) in values {
            check_name(name.get_ref(), this.values.len())
                .map_err(|problem| PolicyError::at(source, name.span().start, problem))?;
            let compiled = this.expression(text)?;
            this.values.insert(name.get_ref(), compiled);
        }
        // A value that no rule uses yet is checked too.
        let mut checker = Checker::new(tools, &Vec::from_iter(tools));
        this.check_values(&mut checker, this.names.iter().copied(), &mut Vec::new())?;
        Ok(this)
    }

    /// Admits a name whose value is [given](super::Judging::given) later.
    pub(crate) fn knowing(mut self, name: &'a str) -> Self {
        self.names.push(name);
        self
    }

    /// The condition of a rule that covers these tools.
    pub(crate) fn condition(
        &mut self,
        text: &'a Text,
        covered: &[&'a ToolSpec],
    ) -> Result<Expression, PolicyError> {
        let (parsed, expression) = self.expression(text)?;
        let check = |covered: &[&'a ToolSpec]| {
            let mut checker = Checker::new(self.tools, covered);
            self.check_values(
                &mut checker,
                expression.uses.iter().map(String::as_str),
                &mut Vec::new(),
            )?;
            let shape = checker
                .shape(&parsed.tree)
                .map_err(|flaw| parsed.locate(flaw))?;
            Ok::<_, PolicyError>((shape, checker.saw_a_guard()))
        };
        let (shape, is_guarded) = check(covered)?;
        if !shape.may_be_boolean() {
            let problem = "a condition must be true or false; compare this with something";
            return Err(PolicyError::inside(
                self.source,
                text,
                0,
                problem.to_owned(),
            ));
        }
        if !is_guarded && covered.len() > 1 {
            let misfit = covered
                .iter()
                .find_map(|tool| Some((tool.name(), check(&[tool]).err()?)));
            self.warnings.extend(misfit.map(|(tool, error)| {
                let warning = format!(
                    "the condition does not fit `{tool}`, whose calls it may deny: {}",
                    error.message()
                );
                PolicyError::inside(self.source, text, 0, warning)
            }));
        }
        Ok(expression)
    }

    pub(crate) fn finish(self, max_work: u64) -> (Library, Vec<PolicyError>) {
        let values = self
            .values
            .into_iter()
            .map(|(name, (_, value))| (name.to_owned(), value));
        let library = Library {
            values: values.collect(),
            patterns: self.patterns.into(),
            max_work,
        };
        (library, self.warnings)
    }

    fn expression(&mut self, text: &'a Text) -> Result<(Parsed<'a>, Expression), PolicyError> {
        let parsed = Parsed::new(self.source, text)?;
        let mut uses = BTreeSet::new();
        let tree = rewrite(&parsed.tree, &self.names, &mut uses, &mut self.patterns);
        let tree = tree.map_err(|flaw| parsed.locate(flaw))?;
        let text = text.get_ref().trim().replace("\r\n", "\n");
        Ok((
            parsed,
            Expression {
                text,
                depth: depth(&tree),
                tree,
                uses,
            },
        ))
    }

    /// Teaches `checker` the shape of each named value among `names`, after those that it uses.
    fn check_values<'n>(
        &self,
        checker: &mut Checker<'a>,
        names: impl Iterator<Item = &'n str>,
        path: &mut Vec<&'a str>,
    ) -> Result<(), PolicyError> {
        for (&name, (parsed, value)) in names.filter_map(|name| self.values.get_key_value(name)) {
            if checker.knows(name) {
                continue;
            }
            if let Some(start) = path.iter().position(|&open| open == name) {
                let problem = format!(
                    "`{name}` depends on itself: {} -> {name}",
                    path[start..].join(" -> ")
                );
                return Err(PolicyError::inside(self.source, parsed.text, 0, problem));
            }
            path.push(name);
            self.check_values(checker, value.uses.iter().map(String::as_str), path)?;
            path.pop();
            let shape: Shape<'a> = checker
                .shape(&parsed.tree)
                .map_err(|flaw| parsed.locate(flaw))?;
            checker.define(name, shape);
        }
        Ok(())
    }
}

fn check_name(name: &str, earlier: usize) -> Result<(), String> {
    let is_word = name.starts_with(|first: char| first.is_ascii_alphabetic())
        && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
    if earlier == MAX_VALUES {
        Err(format!("[policy.let] may have {MAX_VALUES} names"))
    } else if !is_word {
        Err(format!(
            "`{name}` cannot be a name: use a letter, then letters, digits and `_`"
        ))
    } else if [&VARIABLES[..], &TYPES, &RESERVED].concat().contains(&name) {
        Err(format!("`{name}` already has a meaning"))
    } else {
        Ok(())
    }
}
