//! Compiling the expressions of one policy.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::sync::Arc;

use regex::Regex;
use stepgate_core::{Fields, ToolSpec};

use super::check::Checker;
use super::origin::SOURCES;
use super::reads::{Reads, is_site};
use super::rewrite::{TYPES, rewrite};
use super::syntax::{Parsed, depth};
use super::value::REPLIES;
use super::{Expression, Library, VARIABLES, with_dependencies};
use crate::PolicyError;
use crate::table::Text;

const MAX_VALUES: usize = 256;
const RESERVED: [&str; 5] = ["true", "false", "null", "in", "optional"];

pub(crate) struct Compiler<'a> {
    source: &'a str,
    /// All tools that there can be, unless callers may declare more.
    tools: Option<&'a [ToolSpec]>,
    names: Vec<&'a str>,
    values: BTreeMap<&'a str, (Parsed<'a>, Expression)>,
    patterns: Vec<Regex>,
    reads: Reads,
    reads_replies: bool,
    warnings: Vec<PolicyError>,
}

/// What an expression must give.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum ResultType {
    Bool,
    Amount,
    Key,
}

/// The tools that an expression is tried on.
pub(crate) struct Covered<'a> {
    pub(crate) globs: Vec<String>,
    pub(crate) tools: Vec<&'a ToolSpec>,
}

impl<'a> Compiler<'a> {
    pub(crate) fn new(
        source: &'a str,
        values: &'a BTreeMap<Text, Text>,
        tools: Option<&'a [ToolSpec]>,
    ) -> Result<Self, PolicyError> {
        let mut this = Self {
            source,
            tools,
            names: values.keys().map(|name| name.get_ref().as_str()).collect(),
            values: BTreeMap::new(),
            patterns: Vec::new(),
            reads: Reads::default(),
            reads_replies: false,
            warnings: Vec::new(),
        };
        for (name, text) in values {
            check_name(name.get_ref(), this.values.len())
                .map_err(|problem| PolicyError::at(source, name.span().start, problem))?;
            let compiled = this.expression(text)?;
            this.values.insert(name.get_ref(), compiled);
        }
        // A value that no rule uses yet is checked too.
        let mut checker = Checker::new(tools, &Vec::from_iter(tools.unwrap_or_default()));
        this.check_values(&mut checker, this.names.iter().copied(), &mut Vec::new())?;
        Ok(this)
    }

    /// Declares a variable whose value is [given](super::Evaluator::given) at evaluation.
    pub(crate) fn with_variable(mut self, name: &'a str) -> Self {
        self.names.push(name);
        self
    }

    /// Compiles an expression of a cap. It may not read history, because a call must measure the same
    /// whenever it is counted.
    pub(crate) fn measure(
        &mut self,
        text: &'a Text,
        covered: &Covered<'a>,
        gives: ResultType,
    ) -> Result<Expression, PolicyError> {
        let expression = self.condition(text, covered, gives)?;
        let parts = with_dependencies(&expression, |name| {
            self.values.get(name).map(|(_, value)| value)
        });
        let mut names = parts.into_iter().flat_map(|part| &part.uses);
        if names.any(|name| is_site(name) || name == SOURCES || name == REPLIES) {
            let problem = "a cap looks at one call at a time, so it cannot use `history`, `origin` or `run.replies`";
            return Err(PolicyError::inside(self.source, text, 0, problem));
        }
        Ok(expression)
    }

    /// An expression of a rule or a cap.
    pub(crate) fn condition(
        &mut self,
        text: &'a Text,
        covered: &Covered<'a>,
        gives: ResultType,
    ) -> Result<Expression, PolicyError> {
        let (parsed, expression) = self.expression(text)?;
        let check = |covered: &[&'a ToolSpec]| {
            let mut checker = Checker::new(self.tools, covered);
            let uses = expression.uses.iter().map(String::as_str);
            self.check_values(&mut checker, uses, &mut Vec::new())?;
            let shape = checker.shape(&parsed.tree);
            let shape = shape.map_err(|flaw| parsed.locate(flaw))?;
            Ok::<_, PolicyError>((shape, checker))
        };
        let (shape, checker) = check(&covered.tools)?;
        let is_guarded = checker.saw_a_guard();
        let problem = match gives {
            ResultType::Bool if !shape.may_be_boolean() => {
                Some("a condition must be true or false; compare this with something")
            }
            ResultType::Amount if !shape.may_be_number() => {
                Some("`sum` must be a number; for an amount that is text, write double(…)")
            }
            _ => None,
        };
        if let Some(problem) = problem {
            return Err(PolicyError::inside(self.source, text, 0, problem));
        }
        if !is_guarded && covered.tools.len() > 1 {
            let mut tools = covered.tools.iter();
            let misfit = tools.find_map(|tool| Some((tool.name(), check(&[tool]).err()?)));
            self.warnings.extend(misfit.map(|(tool, error)| {
                let warning = format!(
                    "the condition does not fit `{tool}`, whose calls it may deny: {}",
                    error.message()
                );
                PolicyError::inside(self.source, text, 0, warning)
            }));
        }
        let never_true = checker
            .doubts
            .into_iter()
            .map(|doubt| format!("an `in args` is never true: {}", doubt.message));
        (self.warnings)
            .extend(never_true.map(|warning| PolicyError::inside(self.source, text, 0, warning)));
        let values = self.values.iter();
        let values = values.map(|(name, (parsed, _))| (*name, parsed)).collect();
        self.reads.add(&parsed, &covered.globs, &values);
        Ok(expression)
    }

    pub(crate) fn finish(
        self,
        max_work: u64,
        folders: BTreeMap<String, Vec<PathBuf>>,
    ) -> (Library, Vec<PolicyError>) {
        let trusted = self.tools.map_or(["*".to_owned()].into(), |tools| {
            let trusted = tools
                .iter()
                .filter(|tool| !tool.is_untrusted() || !tool.flow().trusted_fields().is_empty());
            trusted.map(|tool| tool.name().to_owned()).collect()
        });
        let origins = self.reads.origins.map(|wording| wording.queries(&trusted));
        let sites = self.reads.sites.into_iter();
        let values = self.values.into_iter();
        let values = values.map(|(name, (_, value))| (name.to_owned(), value));
        let library = Library {
            values: values.collect(),
            patterns: self.patterns.into(),
            max_work,
            args: (self.reads.values.get("args")).map_or(Fields::All, |need| need.fields.clone()),
            sites: sites.map(|(site, need)| (site, Arc::new(need))).collect(),
            origins,
            reads_replies: self.reads_replies,
            folders,
        };
        (library, self.warnings)
    }

    fn expression(&mut self, text: &'a Text) -> Result<(Parsed<'a>, Expression), PolicyError> {
        let parsed = Parsed::new(super::functions::environment(), self.source, text)?;
        let mut uses = BTreeSet::new();
        let tree = rewrite(&parsed, &self.names, &mut uses, &mut self.patterns);
        let tree = tree.map_err(|flaw| parsed.locate(flaw))?;
        self.reads_replies |= uses.contains(REPLIES);
        let expression = Expression {
            text: text.get_ref().trim().replace("\r\n", "\n"),
            depth: depth(&tree),
            tree,
            uses,
        };
        Ok((parsed, expression))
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
                let circle = path[start..].join(" -> ");
                let problem = format!("`{name}` depends on itself: {circle} -> {name}");
                return Err(PolicyError::inside(self.source, parsed.text, 0, problem));
            }
            path.push(name);
            self.check_values(checker, value.uses.iter().map(String::as_str), path)?;
            path.pop();
            let shape = checker.shape(&parsed.tree);
            checker.define(name, shape.map_err(|flaw| parsed.locate(flaw))?);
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
