//! The check that a call's arguments pass before any policy sees them.

use crate::error::contain;
use crate::value::shorten;
use crate::{Call, InvalidInput, Json, JsonError, Limits, ToolSpec};

const PROBLEMS_SHOWN: usize = 5;

/// A tool's schema, compiled. It is the check that the gate itself makes, for programs that want
/// the same answer beforehand.
///
/// ```
/// # use stepgate_core::{ArgumentCheck, Effect, Limits, ToolSpec};
/// let schema = serde_json::json!({"properties": {"amount": {"type": "integer"}}});
/// let check = ArgumentCheck::new(&ToolSpec::new("pay", "", Effect::RemoteMutation, schema))?;
///
/// let args = check.check(r#"{"amount": 10.0}"#, &Limits::default())?;
/// assert_eq!(args.as_str(), r#"{"amount":10}"#);
/// assert!(check.check(r#"{"amount": "10"}"#, &Limits::default()).is_err());
/// # Ok::<(), stepgate_core::InvalidInput>(())
/// ```
#[derive(Debug)]
pub struct ArgumentCheck {
    validator: jsonschema::Validator,
    quotes_values: bool,
}

impl ArgumentCheck {
    /// Compiles the tool's schema under the draft that it declares. A schema that refers to
    /// anything outside itself, other than a draft's own meta-schema, is refused: nothing is ever
    /// fetched or read. A pattern that only JavaScript's loose syntax allows, such as `[\w-.]`, means
    /// what it does there.
    pub fn new(spec: &ToolSpec) -> Result<Self, InvalidInput> {
        let build = |schema: &_| jsonschema::options().offline().build(schema);
        let compile = || {
            build(spec.schema().value()).or_else(|_| {
                let mut schema = spec.schema().value().clone();
                super::pattern::tighten(&mut schema);
                build(&schema)
            })
        };
        let compiled = contain(compile).and_then(|built| built.map_err(|e| describe(&e, true)));
        compiled
            .map(|validator| Self {
                validator,
                quotes_values: true,
            })
            .map_err(|problem| {
                InvalidInput::new(format!(
                    "the schema of tool `{}` is not usable: {}",
                    spec.name(),
                    shorten(&problem, 400)
                ))
            })
    }

    /// Puts `args` in canonical form and validates that form.
    pub fn check(&self, args: &str, limits: &Limits) -> Result<Json, InvalidInput> {
        check_size(args, limits)?;
        self.validate(Json::parse_within(args, limits.max_argument_depth()).map_err(unusable)?)
    }

    /// As [`check`](Self::check), for a call's arguments after any edit.
    pub(crate) fn check_call(&self, call: &Call, limits: &Limits) -> Result<Json, InvalidInput> {
        match call.edit() {
            Some(edit) => self.check_canonical(&edit.args, limits),
            None => self.check_proposed(call, limits),
        }
    }

    fn check_canonical(&self, args: &Json, limits: &Limits) -> Result<Json, InvalidInput> {
        check_size(args.as_str(), limits)?;
        args.check_depth(limits.max_argument_depth())
            .map_err(unusable)?;
        self.validate(args.clone())
    }

    /// Parses the arguments once for both verdicts and the tool, unless they may be too long or too
    /// deep.
    fn check_proposed(&self, call: &Call, limits: &Limits) -> Result<Json, InvalidInput> {
        let text = &call.proposed().args;
        check_size(text, limits)?;
        let brackets = text.bytes().filter(|byte| matches!(byte, b'[' | b'{'));
        let is_shallow = brackets.count() <= limits.max_argument_depth();
        match is_shallow.then(|| call.proposed_args()).flatten() {
            Some(args) => self.validate(args.clone()),
            None => self.check(text, limits),
        }
    }

    fn validate(&self, args: Json) -> Result<Json, InvalidInput> {
        let problems = contain(|| self.problems(&args))
            .unwrap_or_else(|panic| Some(format!("the validator {panic}")));
        match problems {
            None => Ok(args),
            Some(problems) => Err(InvalidInput::new(format!(
                "the arguments do not fit the schema: {problems}"
            ))),
        }
    }

    fn problems(&self, args: &Json) -> Option<String> {
        if self.validator.is_valid(args.value()) {
            return None;
        }
        let problems = self
            .validator
            .iter_errors(args.value())
            .take(PROBLEMS_SHOWN);
        let described = problems.map(|error| describe(&error, self.quotes_values));
        Some(described.collect::<Vec<_>>().join("; "))
    }
}

impl crate::Run {
    /// Checks other arguments for one of its calls against the tool's schema. Where they still have a
    /// [mask](crate::Secrets::MASK), the call's secret is kept.
    pub fn check_edit(&self, call: &Call, args: &str) -> Result<Json, InvalidInput> {
        let spec = self.tool_set().get(call.tool());
        let spec = spec.ok_or_else(|| InvalidInput::new("the tool is not on offer any more"))?;
        let check = ArgumentCheck {
            // What stands in for a mask is checked too, and is not the editor's to see.
            quotes_values: !args.contains(crate::Secrets::MASK),
            ..ArgumentCheck::new(spec)?
        };
        check.check(&crate::secret::unmasked(args, call.args())?, self.limits())
    }
}

fn check_size(args: &str, limits: &Limits) -> Result<(), InvalidInput> {
    let (size, limit) = (args.len(), limits.max_argument_bytes());
    if size > limit {
        return Err(InvalidInput::new(format!(
            "the arguments are {size} bytes long, past the limit of {limit} (max_argument_bytes)"
        )));
    }
    Ok(())
}

fn unusable(error: JsonError) -> InvalidInput {
    InvalidInput::new(format!("the arguments are not usable JSON: {error}"))
}

fn describe(error: &jsonschema::ValidationError<'_>, quotes_values: bool) -> String {
    // A long value would push the reason out of the message.
    let problem = match error.to_string() {
        short if quotes_values && short.len() <= 200 => short,
        _ => shorten(&error.masked().to_string(), 400),
    };
    match error.instance_path().as_str() {
        "" => problem,
        path => format!("at {}: {problem}", shorten(path, 200)),
    }
}
