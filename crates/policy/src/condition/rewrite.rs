//! Resolving an expression's names, and routing its work through our own functions.
//!
//! An operation whose time depends on a value's size gets that value through `@weigh`, which charges the
//! meter. A policy cannot write names that begin with `@`.

use std::collections::BTreeSet;
use std::mem::take;

use cel::IdedExpr;
use cel::common::ast::operators as op;
use cel::common::ast::{CallExpr, ComprehensionExpr, EntryExpr, Expr, ListExpr, LiteralValue};
use chrono::DateTime;
use regex::Regex;

use super::functions::{self, EXTRACT_ALL, FUNCTIONS, METHODS, NAMESPACED};
use super::syntax::{Parsed, is_accumulator, string};
use super::{NodeError, VARIABLES, history, meter, origin, path, pattern, reads, time, value};
use crate::error::hint;

/// What `type(x)` can be compared with.
pub(super) const TYPES: [&str; 8] = [
    "bool",
    "double",
    "int",
    "list",
    "map",
    "null_type",
    "string",
    "uint",
];
const MACROS: [&str; 6] = ["all", "exists", "exists_one", "filter", "map", "has"];

/// `values` are the names in `[policy.let]`. The expression's patterns are added to `patterns`.
pub(super) fn rewrite(
    parsed: &Parsed<'_>,
    values: &[&str],
    uses: &mut BTreeSet<String>,
    patterns: &mut Vec<Regex>,
) -> Result<IdedExpr, NodeError> {
    let mut tree = parsed.tree.clone();
    Rewriter {
        parsed,
        values,
        uses,
        patterns,
        locals: Vec::new(),
    }
    .node(&mut tree)?;
    Ok(tree)
}

struct Rewriter<'a> {
    parsed: &'a Parsed<'a>,
    values: &'a [&'a str],
    uses: &'a mut BTreeSet<String>,
    patterns: &'a mut Vec<Regex>,
    locals: Vec<String>,
}

impl Rewriter<'_> {
    fn node(&mut self, node: &mut IdedExpr) -> Result<(), NodeError> {
        match &mut node.expr {
            Expr::Literal(_) => Ok(()),
            Expr::Ident(name) => {
                let name = name.clone();
                self.name(node, name)
            }
            Expr::Select(select) => {
                self.note_field(&select.operand, &select.field);
                self.node(&mut select.operand)
            }
            Expr::List(list) => list.elements.iter_mut().try_for_each(|it| self.weighed(it)),
            Expr::Map(map) => {
                for entry in &mut map.entries {
                    match &mut entry.expr {
                        EntryExpr::MapEntry(entry) => {
                            self.weighed(&mut entry.key)?;
                            self.weighed(&mut entry.value)?;
                        }
                        EntryExpr::StructField(field) => self.weighed(&mut field.value)?,
                    }
                }
                Ok(())
            }
            Expr::Comprehension(fold) => self.fold(fold),
            Expr::Call(call) => {
                let call = take(call);
                node.expr = self.call(node, call)?;
                Ok(())
            }
            Expr::Struct(_) | Expr::Unspecified => {
                let problem = "a map is written with no name before it, as in {'a': 1}";
                Err(NodeError::new(node, "", problem))
            }
        }
    }

    fn weighed(&mut self, node: &mut IdedExpr) -> Result<(), NodeError> {
        self.node(node)?;
        let is_weighed = matches!(&node.expr, Expr::Call(call) if call.func_name == meter::WEIGH);
        if !is_weighed && !matches!(node.expr, Expr::Literal(_)) {
            *node = metered(meter::WEIGH, take(node));
        }
        Ok(())
    }

    fn name(&mut self, node: &mut IdedExpr, name: String) -> Result<(), NodeError> {
        if self.locals.contains(&name) || TYPES.contains(&&*name) {
            return Ok(());
        }
        if name == "history" {
            let site = reads::site(self.parsed, node);
            *node = plain(call(history::CALLS, vec![ident(&site)]));
            self.uses.insert(site);
            return Ok(());
        }
        if self.values.contains(&&*name) {
            *node = plain(call(functions::VALUE, vec![take(node)]));
        } else if !VARIABLES.contains(&&*name) {
            let locals = self.locals.iter().map(String::as_str);
            let locals = locals.filter(|local| !local.starts_with('@'));
            let known = locals.chain(self.values.iter().copied()).chain(VARIABLES);
            let problem = format!("nothing is named `{name}`{}", hint(&name, known));
            return Err(NodeError::new(node, &name, problem));
        }
        self.uses.insert(name);
        Ok(())
    }

    /// What the user has said is loaded only for a policy that reads it.
    fn note_field(&mut self, whole: &IdedExpr, field: &str) {
        if field == "replies" && matches!(&whole.expr, Expr::Ident(name) if name == "run") {
            self.uses.insert(value::REPLIES.to_owned());
        }
    }

    /// Makes a plain function of one such as `math.least`.
    fn leave_namespace(&self, call: &mut CallExpr) {
        let Some(Expr::Ident(space)) = call.target.as_ref().map(|target| &target.expr) else {
            return;
        };
        let is_taken = self.locals.contains(space) || self.values.contains(&space.as_str());
        let mut known = NAMESPACED.iter().filter(|_| !is_taken);
        if let Some((.., own)) = known.find(|it| (it.0, it.1) == (space, &call.func_name)) {
            (call.target, call.func_name) = (None, (*own).to_owned());
        }
    }

    fn fold(&mut self, fold: &mut ComprehensionExpr) -> Result<(), NodeError> {
        self.node(&mut fold.iter_range)?;
        fold.iter_range = metered(meter::RANGE, take(&mut fold.iter_range));
        self.node(&mut fold.accu_init)?;
        let outer = self.locals.len();
        self.locals
            .extend([fold.accu_var.clone(), fold.iter_var.clone()]);
        self.node(&mut fold.loop_step)?;
        self.node(&mut fold.result)?;
        self.locals.truncate(outer);
        Ok(())
    }

    fn call(&mut self, at: &IdedExpr, mut written: CallExpr) -> Result<Expr, NodeError> {
        self.leave_namespace(&mut written);
        let name = written.func_name.clone();
        // Leave a macro's accumulator steps unchanged. The evaluator recognises their form, and runs
        // them in linear time.
        let is_step = written.args.first().is_some_and(is_accumulator);
        let is_logic = matches!(&*name, op::LOGICAL_AND | op::LOGICAL_OR | op::LOGICAL_NOT);
        if is_step || is_logic || name == op::CONDITIONAL {
            written.args.iter_mut().try_for_each(|arg| self.node(arg))?;
            return Ok(Expr::Call(written));
        }
        if let (op::INDEX | op::OPT_INDEX | op::OPT_SELECT, [whole, key]) =
            (&*name, &mut *written.args)
        {
            self.note_field(whole, string(key).unwrap_or_default());
            self.node(whole)?;
            self.weighed(key)?;
            if name == op::INDEX {
                return Ok(Expr::Call(written));
            }
            *whole = plain(call(history::READABLE, vec![take(whole)]));
            // An optional holds a copy of its value.
            return Ok(metered(meter::WEIGH, plain(Expr::Call(written))).expr);
        }

        if name.starts_with(char::is_alphabetic) {
            check_signature(at, &written)?;
            check_time(&written)?;
        }
        let target = written.target.as_deref_mut().into_iter();
        for operand in target.chain(&mut written.args) {
            self.weighed(operand)?;
        }
        let own = format!("@{}", name.trim_start_matches('@'));
        Ok(match &*name {
            op::ADD | op::SUBSTRACT | op::MULTIPLY | op::DIVIDE | op::MODULO => {
                call(&own, written.args)
            }
            "sum" => call("sum", operands(written).collect()),
            "duration" => call(time::DURATION, written.args),
            "timestamp" => call(time::IN_UTC, vec![plain(Expr::Call(written))]),
            "isOnDisk" | "realPaths" | "within" => {
                self.uses.insert(path::DISK.to_owned());
                let hidden = [ident(path::DISK)];
                call(&name, operands(written).chain(hidden).collect())
            }
            "origin" => {
                self.uses.insert(origin::SOURCES.to_owned());
                let hidden = [origin::SOURCES, meter::METER].map(ident);
                call("origin", operands(written).chain(hidden).collect())
            }
            "min" | "max" if written.args.len() > 1 => {
                let all = plain(Expr::List(ListExpr::new(written.args)));
                call(&own, vec![all])
            }
            "min" | "max" => call(&own, operands(written).collect()),
            "flatten" => call(&own, with_default(written, 2, number(1))),
            "indexOf" => call(&own, with_default(written, 3, number(0))),
            "join" | "replace" => {
                let mut operands = match &*name {
                    "join" => with_default(written, 2, LiteralValue::String(String::new().into())),
                    _ => with_default(written, 4, number(-1)),
                };
                operands.push(ident(meter::METER));
                call(&own, operands)
            }
            EXTRACT_ALL if written.args.len() != 2 => {
                let problem = "`extractAll` is written as in regex.extractAll(text, 'pattern')";
                return Err(NodeError::new(at, "extractAll", problem));
            }
            "matches" | "findAll" | EXTRACT_ALL => {
                let mut operands: Vec<_> = operands(written).collect();
                let index = self.pattern(at, &own[1..], operands.pop().as_ref())?;
                self.uses.insert(functions::PATTERNS.to_owned());
                let index = plain(Expr::Literal(number(index)));
                operands.extend([ident(functions::PATTERNS), index]);
                call(&own, operands)
            }
            _ => Expr::Call(written),
        })
    }

    fn pattern(
        &mut self,
        at: &IdedExpr,
        function: &str,
        written: Option<&IdedExpr>,
    ) -> Result<i64, NodeError> {
        let Some((node, text)) = written.and_then(|node| Some((node, string(node)?))) else {
            let problem = format!("the pattern of `{function}` must be written out in quotes");
            return Err(NodeError::new(at, function, problem));
        };
        let pattern = pattern::compile(text).map_err(|why| {
            NodeError::new(node, "", format!("this is not a usable pattern: {why}"))
        })?;
        self.patterns.push(pattern);
        Ok(self.patterns.len() as i64 - 1)
    }
}

fn check_signature(at: &IdedExpr, call: &CallExpr) -> Result<(), NodeError> {
    let name = call.func_name.as_str();
    let (same, other, usage) = match call.target {
        Some(_) => (METHODS, FUNCTIONS, format!("{name}(x)")),
        None => (FUNCTIONS, METHODS, format!("x.{name}(...)")),
    };
    let problem = match same.iter().find(|(known, _)| *known == name) {
        Some((_, counts)) if counts.contains(&call.args.len()) => return Ok(()),
        Some((_, counts)) => {
            let (least, most, given) = (counts.start(), counts.end(), call.args.len());
            if least == most {
                format!("`{name}` takes {least} in its parentheses, not {given}")
            } else if *most == usize::MAX {
                format!("`{name}` takes a list, or several values")
            } else {
                format!("`{name}` takes {least} or {most} in its parentheses")
            }
        }
        None if name == "has" => "`has` is written as in has(args.note)".to_owned(),
        None if MACROS.contains(&name) => {
            format!("`{name}` is written as in list.{name}(item, ...)")
        }
        None if other.iter().any(|(known, _)| *known == name) => {
            format!("`{name}` is written as in {usage}")
        }
        None => {
            let known = same.iter().map(|(known, _)| *known).chain(MACROS);
            format!("there is no function `{name}`{}", hint(name, known))
        }
    };
    Err(NodeError::new(at, name, problem))
}

/// A time or a duration that is written out wrongly would deny every call.
fn check_time(call: &CallExpr) -> Result<(), NodeError> {
    let Some((written, text)) = call.args.first().and_then(|arg| Some((arg, string(arg)?))) else {
        return Ok(());
    };
    let example = match call.func_name.as_str() {
        "duration" if time::parse_duration(text).is_none() => "'90m', '1h30m', '36h' or '30d'",
        "timestamp" if DateTime::parse_from_rfc3339(text).is_err() => "'2030-01-31T09:00:00Z'",
        _ => return Ok(()),
    };
    let problem = format!("a {} is written as in {example}", call.func_name);
    Err(NodeError::new(written, "", problem))
}

/// What a method is called on, and then its arguments.
fn operands(call: CallExpr) -> impl Iterator<Item = IdedExpr> {
    call.target.map(|it| *it).into_iter().chain(call.args)
}

/// The `count` operands of a call whose last one may be left out.
fn with_default(call: CallExpr, count: usize, last: LiteralValue) -> Vec<IdedExpr> {
    operands(call)
        .chain([plain(Expr::Literal(last))])
        .take(count)
        .collect()
}

fn number(value: i64) -> LiteralValue {
    LiteralValue::Int(value.into())
}

fn metered(function: &str, value: IdedExpr) -> IdedExpr {
    plain(call(function, vec![value, ident(meter::METER)]))
}

fn call(function: &str, args: Vec<IdedExpr>) -> Expr {
    Expr::Call(CallExpr {
        func_name: function.to_owned(),
        target: None,
        args,
    })
}

fn ident(name: &str) -> IdedExpr {
    plain(Expr::Ident(name.to_owned()))
}

fn plain(expr: Expr) -> IdedExpr {
    IdedExpr { id: 0, expr }
}
