//! The check that a call's arguments pass before any policy sees them.

use jsonschema::error::ValidationErrorKind;
use jsonschema::{ValidationError, Validator};
use serde_json::Value;
use stepgate_text::{contain, shorten};

use super::dialect;
use super::instance::{MAX_QUOTED_BYTES, Meter, Metered};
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
    validator: Validator<Metered>,
    /// A second reading of a [foreign schema](ToolSpec::with_foreign_schema). Either one may pass a call.
    other: Option<Validator<Metered>>,
    quotes_values: bool,
}

impl ArgumentCheck {
    /// Compiles the tool's schema under the draft that it declares. A schema that refers to
    /// anything outside itself, other than a draft's own meta-schema, is refused: nothing is ever
    /// fetched or read. A pattern that only JavaScript's loose syntax allows, such as `[\w-.]`, means
    /// what it does there.
    pub fn new(spec: &ToolSpec) -> Result<Self, InvalidInput> {
        let schema = spec.schema().value();
        spec.check_flow()?;
        let strict = compile(schema).or_else(|_| compile(&dialect::as_in_javascript(schema)));
        let lenient = || dialect::lenient(schema, !spec.is_run_by_caller());
        let lenient = (spec.has_foreign_schema().then(lenient))
            .filter(|lenient| lenient != schema)
            .and_then(|lenient| compile(&lenient).ok());
        let (validator, other) = match (strict, lenient) {
            (Ok(strict), lenient) => (strict, lenient),
            (Err(_), Some(lenient)) => (lenient, None),
            (Err(problem), None) => {
                return Err(InvalidInput::new(format!(
                    "the schema of tool `{}` is not usable: {}",
                    spec.name(),
                    shorten(&problem, 400)
                )));
            }
        };
        Ok(Self {
            validator,
            other,
            quotes_values: true,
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

    /// Parses the arguments once for both verdicts and the tool, unless they are too long or too
    /// deep.
    fn check_proposed(&self, call: &Call, limits: &Limits) -> Result<Json, InvalidInput> {
        let text = &call.proposed().args;
        check_size(text, limits)?;
        let is_shallow = |args: &&Json| args.node().depth() <= limits.max_argument_depth();
        match call.proposed_args().filter(is_shallow) {
            Some(args) => self.validate(args.clone()),
            None => self.check(text, limits),
        }
    }

    fn validate(&self, args: Json) -> Result<Json, InvalidInput> {
        let meter = Meter::for_args(&args);
        let mut readings = [&self.validator].into_iter().chain(&self.other);
        let problem = match contain(|| readings.any(|it| it.is_valid(meter.on(&args)))) {
            _ if meter.is_spent() => {
                "checking the arguments against the schema takes too many steps: send fewer of them, \
                 or nest them less deeply"
                    .to_owned()
            }
            Ok(true) => return Ok(args),
            Ok(false) => match self.problems(&args) {
                Some(problems) => format!("the arguments do not fit the schema: {problems}"),
                None => "the arguments do not fit the schema".to_owned(),
            },
            Err(panic) => format!("the arguments do not fit the schema: the validator {panic}"),
        };
        Err(InvalidInput::new(problem))
    }

    /// What is wrong with invalid arguments, unless that is too costly to find out.
    fn problems(&self, args: &Json) -> Option<String> {
        let meter = Meter::for_args(args);
        let described = contain(|| {
            let errors = self.validator.iter_errors(meter.on(args));
            let shown = if meter.has_enough_errors() {
                1
            } else {
                PROBLEMS_SHOWN
            };
            let described = errors.map(|error| describe(&error, self.quotes_values));
            Vec::from_iter(described.take(shown)).join("; ")
        });
        described.ok().filter(|_| !meter.is_spent())
    }
}

impl crate::Run {
    /// Checks other arguments for one of its calls against the tool's schema. Where they still have a
    /// [mask](crate::Secrets::MASK), the call's secret is kept.
    pub fn check_edit(&self, call: &Call, args: &str) -> Result<Json, InvalidInput> {
        let spec = self.tool_set().get(call.tool());
        let spec = spec.ok_or_else(|| InvalidInput::new("the tool is not on offer any more"))?;
        let check = ArgumentCheck {
            // The secret behind a mask is validated too, so errors must not quote values to the
            // editor.
            quotes_values: !args.contains(crate::Secrets::MASK),
            ..ArgumentCheck::new(spec)?
        };
        check.check(
            &crate::machine::secret::unmasked(args, call.args())?,
            self.limits(),
        )
    }
}

fn compile(schema: &Value) -> Result<Validator<Metered>, String> {
    let built = contain(|| jsonschema::options_for::<Metered>().offline().build(schema))?;
    built.map_err(|error| describe(&error, true))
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

fn describe(error: &ValidationError<'_>, quotes_values: bool) -> String {
    // A long value would push the reason out of the message.
    let is_short = |text: &String| quotes_values && text.len() <= MAX_QUOTED_BYTES;
    let problem = match error.kind() {
        // Its own wording needs the whole array.
        ValidationErrorKind::AdditionalItems { limit } => {
            format!("no more than {limit} items are allowed")
        }
        _ => (Some(error.to_string()).filter(is_short))
            .unwrap_or_else(|| shorten(&error.masked().to_string(), 400)),
    };
    match error.instance_path().as_str() {
        "" => problem,
        path => format!("at {}: {problem}", shorten(path, 200)),
    }
}
