//! One condition by itself, for a debugger's breakpoint.

use std::collections::BTreeMap;

use stepgate_core::{Call, Fields, InvalidInput, PolicyInput, Run, ToolSpec};

use crate::PolicyError;
use crate::compile::DEFAULT_MAX_WORK;
use crate::condition::{Compiler, Covered, Evaluator, Expression, Library, ResultType};
use crate::table::Text;

const RESULT: &str = "result";

/// A condition on a call, as a rule's `when` is written. It also has `result`, which is `null` until the
/// call has one.
#[derive(Clone, Debug)]
pub struct Predicate {
    expression: Expression,
    library: Library,
}

impl Predicate {
    /// Checks `text` against those of `tools` that it is `meant_for`.
    pub fn parse(
        text: &str,
        tools: &[ToolSpec],
        meant_for: impl Fn(&ToolSpec) -> bool,
    ) -> Result<Self, InvalidInput> {
        // Errors are placed within TOML text.
        let source = format!("when = {}", serde_json::Value::from(text));
        let table: BTreeMap<String, Text> =
            toml::from_str(&source).map_err(|error| InvalidInput::new(error.message()))?;
        let no_values = BTreeMap::new();
        let compile = || {
            let mut compiler =
                Compiler::new(&source, &no_values, Some(tools))?.with_variable(RESULT);
            let covered = Covered {
                globs: vec!["*".to_owned()],
                tools: tools.iter().filter(|tool| meant_for(tool)).collect(),
            };
            let expression = compiler.condition(&table["when"], &covered, ResultType::Bool)?;
            let (library, _) = compiler.finish(DEFAULT_MAX_WORK, BTreeMap::new());
            Ok(Self {
                expression,
                library,
            })
        };
        compile().map_err(|error: PolicyError| InvalidInput::new(error.message()))
    }

    /// An error says why it has no answer for this call.
    pub fn holds(&self, run: &Run, call: &Call) -> Result<bool, InvalidInput> {
        let input =
            PolicyInput::of(run, call).ok_or_else(|| InvalidInput::new("the call is not valid"))?;
        let result =
            (call.output().map(|output| Fields::All.of_result(output))).unwrap_or_default();
        let mut evaluator = Evaluator::new(&self.library, &input).given(RESULT, &result);
        evaluator.holds(&self.expression).map_err(InvalidInput::new)
    }
}
