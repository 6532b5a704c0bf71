//! Finding the fields and words in an expression that no call can have.

use std::rc::Rc;

use cel::IdedExpr;
use cel::common::ast::operators as op;
use cel::common::ast::{CallExpr, ComprehensionExpr, Expr, LiteralValue};
use stepgate_core::{CallStatus, Effect, ToolSpec};

use super::shape::Shape;
use super::syntax::{children, is_accumulator, string};
use super::{NodeError, history, origin, value};

pub(super) struct Checker<'a> {
    /// The innermost is last.
    names: Vec<(String, Shape<'a>)>,
    saw_a_guard: bool,
    /// The arguments whose presence has been tested with `in`, which any tool may lack.
    tested: Vec<String>,
    /// What is said of each of those that no tool has.
    pub(super) doubts: Vec<NodeError>,
}

impl<'a> Checker<'a> {
    /// A checker for a rule that applies to the `covered` tools, out of `all` if those are known.
    pub(super) fn new(all: Option<&'a [ToolSpec]>, covered: &[&'a ToolSpec]) -> Self {
        let args = |tools: &[&'a ToolSpec]| {
            Shape::of_schemas(tools.iter().map(|tool| tool.schema().value()))
        };
        let tool_names = all.map_or(Shape::Unknown, |all| {
            Shape::Words(all.iter().map(ToolSpec::name).collect())
        });
        let record = |fields: &[&'static str]| {
            let shape = |field| match field {
                "name" | "tool" => tool_names.clone(),
                "effect" => {
                    Shape::Words(Effect::ALL.iter().map(|effect| effect.as_str()).collect())
                }
                "status" => Shape::Words(CallStatus::ALL.iter().map(|it| it.as_str()).collect()),
                "args" => args(&Vec::from_iter(all.unwrap_or_default())),
                _ => Shape::Unknown,
            };
            Shape::Record(fields.iter().map(|&field| (field, shape(field))).collect())
        };
        let names = [
            ("args", args(covered)),
            ("tool", record(&value::TOOL_FIELDS)),
            ("run", record(&value::RUN_FIELDS)),
            ("history", Shape::List(Rc::new(record(&history::FIELDS)))),
        ];
        Self {
            names: names.map(|(name, shape)| (name.to_owned(), shape)).into(),
            saw_a_guard: false,
            tested: Vec::new(),
            doubts: Vec::new(),
        }
    }

    pub(super) fn knows(&self, name: &str) -> bool {
        self.names.iter().any(|(known, _)| known == name)
    }

    pub(super) fn define(&mut self, name: &str, shape: Shape<'a>) {
        self.names.push((name.to_owned(), shape));
    }

    /// Whether anything so far asked which tool is called, or whether a field is there.
    pub(super) fn saw_a_guard(&self) -> bool {
        self.saw_a_guard
    }

    pub(super) fn shape(&mut self, node: &IdedExpr) -> Result<Shape<'a>, NodeError> {
        match &node.expr {
            Expr::Ident(name) => {
                self.saw_a_guard |= name == "tool";
                let known = self.names.iter().rfind(|(known, _)| known == name);
                Ok(known.map_or(Shape::Unknown, |(_, shape)| shape.clone()))
            }
            Expr::Select(select) => {
                let field = self.field(node, &select.operand, &select.field)?;
                self.saw_a_guard |= select.test;
                Ok(if select.test { Shape::Unknown } else { field })
            }
            Expr::List(list) if list.elements.len() == 1 => {
                Ok(Shape::List(Rc::new(self.shape(&list.elements[0])?)))
            }
            Expr::Comprehension(fold) => self.fold(fold),
            Expr::Call(call) => self.call(node, call),
            _ => self.operands(node).map(|_| Shape::Unknown),
        }
    }

    fn operands(&mut self, node: &IdedExpr) -> Result<Vec<Shape<'a>>, NodeError> {
        children(node)
            .into_iter()
            .map(|child| self.shape(child))
            .collect()
    }

    fn field(
        &mut self,
        at: &IdedExpr,
        whole: &IdedExpr,
        name: &str,
    ) -> Result<Shape<'a>, NodeError> {
        let shape = self.shape(whole)?;
        let is_tested =
            path(whole).as_deref() == Some("args") && self.tested.iter().any(|it| it == name);
        if is_tested {
            return Ok(shape.field(name).unwrap_or(Shape::Unknown));
        }
        shape.field(name).map_err(|hint| {
            let by = if matches!(shape, Shape::Schemas(_)) {
                "by the tool's schema, "
            } else {
                ""
            };
            let problem = format!("{by}{} has no `{name}`{hint}", describe(whole));
            NodeError::new(at, name, problem)
        })
    }

    fn fold(&mut self, fold: &ComprehensionExpr) -> Result<Shape<'a>, NodeError> {
        let item = self.shape(&fold.iter_range)?.item();
        self.define(&fold.iter_var, item);
        let step = self.shape(&fold.loop_step);
        self.names.pop();
        step
    }

    fn call(&mut self, node: &IdedExpr, call: &CallExpr) -> Result<Shape<'a>, NodeError> {
        let name = call.func_name.as_str();
        self.saw_a_guard |= matches!(name, op::OPT_SELECT | op::OPT_INDEX);
        match (name, &*call.args) {
            (op::INDEX | op::OPT_INDEX | op::OPT_SELECT, [whole, key])
                if let Some(field) = string(key) =>
            {
                return self.field(key, whole, field);
            }
            (op::IN, [key, whole])
                if let (Some(field), Some("args")) = (string(key), path(whole).as_deref()) =>
            {
                self.saw_a_guard = true;
                let missing = self.field(key, whole, field).err();
                self.doubts.extend(missing);
                self.tested.push(field.to_owned());
                return Ok(Shape::Unknown);
            }
            _ => {}
        }

        let shapes = self.operands(node)?;
        Ok(match (name, &*call.args, &*shapes) {
            (op::EQUALS | op::NOT_EQUALS, [a, b], [of_a, of_b]) => {
                comparable(a, of_a, b)?;
                comparable(b, of_b, a)?;
                Shape::Unknown
            }
            (op::IN, [value, among], [shape, _]) if matches!(among.expr, Expr::List(_)) => {
                children(among)
                    .into_iter()
                    .try_for_each(|item| comparable(value, shape, item))?;
                Shape::Unknown
            }
            (op::INDEX | op::OPT_INDEX, _, [list, _]) | ("last", _, [list]) => list.item(),
            // The steps of `map` and `filter`.
            (op::ADD, [gathered, _], [_, more @ Shape::List(_)])
            | (op::CONDITIONAL, [_, _, gathered], [_, more, _])
                if is_accumulator(gathered) =>
            {
                more.clone()
            }
            ("origin", ..) => Shape::Words(origin::WORDS.into()),
            _ => Shape::Unknown,
        })
    }
}

/// Refuses a comparison that can never be true, because it would silently switch its rule off.
fn comparable(value: &IdedExpr, shape: &Shape<'_>, other: &IdedExpr) -> Result<(), NodeError> {
    use LiteralValue::{Double, Int, UInt};
    let is_number = matches!(other.expr, Expr::Literal(Int(_) | UInt(_) | Double(_)));
    if is_number && !shape.may_be_number() {
        let problem = format!("{} is never a number", describe(value));
        return Err(NodeError::new(other, "", problem));
    }
    let Some(text) = string(other) else {
        return Ok(());
    };
    (shape.may_be(text)).map_err(|hint| {
        let problem = format!("{} is never '{text}'{hint}", describe(value));
        NodeError::new(other, "", problem)
    })
}

fn describe(node: &IdedExpr) -> String {
    path(node).map_or_else(|| "this value".to_owned(), |path| format!("`{path}`"))
}

fn path(node: &IdedExpr) -> Option<String> {
    match &node.expr {
        Expr::Ident(name) => Some(name.clone()),
        Expr::Select(select) => Some(format!("{}.{}", path(&select.operand)?, select.field)),
        _ => None,
    }
}
