//! Evaluating conditions for one call.

use std::collections::BTreeSet;
use std::sync::Arc;

use cel::Context;
use cel::common::types::CelBool;
use stepgate_core::{Amount, Fields, Json, PolicyInput};

use super::functions::{self, PATTERNS};
use super::history::Site;
use super::meter::{METER, Meter};
use super::number::Number;
use super::origin::{SOURCES, Sources};
use super::path::{DISK, Disk};
use super::reads::{Need, is_site};
use super::value::{self, Opaque, Value};
use super::{Expression, Library, wording};

/// The evaluator recurses, and its frames are large where it is not optimised.
const STACK_BYTES_PER_LEVEL: usize = 96 << 10;

/// Evaluates expressions for one call. Each variable is built once, and only if an expression uses it.
pub(crate) struct Evaluator<'a> {
    library: &'a Library,
    request: &'a PolicyInput<'a>,
    context: Context<'static, 'static>,
    bound: BTreeSet<&'a str>,
    meter: Arc<Meter>,
}

impl<'a> Evaluator<'a> {
    pub(crate) fn new(library: &'a Library, request: &'a PolicyInput<'a>) -> Self {
        let meter = Arc::new(Meter::new(library.max_work));
        let mut context = Context::with_env(functions::environment().clone());
        context.add_variable_as_val(METER, Opaque::boxed(meter.clone()));
        Self {
            library,
            request,
            context,
            bound: BTreeSet::new(),
            meter,
        }
    }

    pub(crate) fn given(mut self, name: &'a str, json: &Json) -> Self {
        self.bound.insert(name);
        self.context
            .add_variable_as_val(name, value::json(json.value()));
        self
    }

    /// An error says why the condition has no answer.
    pub(crate) fn holds(&mut self, condition: &'a Expression) -> Result<bool, String> {
        let value = self.evaluate(condition)?;
        let truth = value.downcast_ref::<CelBool>().map(|truth| *truth.inner());
        truth.ok_or_else(|| format!("it gives {}, not true or false", wording::kind(&*value)))
    }

    /// What a cap's `sum` comes to.
    pub(crate) fn amount(&mut self, sum: &'a Expression) -> Result<Amount, String> {
        let value = self.evaluate(sum)?;
        let amount = Number::of(&*value).and_then(|number| number.spelling().parse().ok());
        amount.ok_or_else(|| format!("`sum` gives {}, not an amount", wording::kind(&*value)))
    }

    /// What a cap's `by` comes to.
    pub(crate) fn key(&mut self, by: &'a Expression) -> Result<Json, String> {
        let value = self.evaluate(by)?;
        let key = value::to_key(&*value).map(Json::from);
        key.ok_or_else(|| "`by` gives neither text nor a number, nor a list of those".to_owned())
    }

    fn evaluate(&mut self, expression: &'a Expression) -> Result<Value, String> {
        for name in &expression.uses {
            if self.bound.insert(name) {
                let value = self.variable(name);
                self.context.add_variable_as_val(name, value);
            }
        }
        let stack = (expression.depth + 2) * STACK_BYTES_PER_LEVEL;
        let value = stacker::maybe_grow(stack, stack, || {
            cel::Value::resolve_val(&expression.tree, &self.context).map(|value| value.into_owned())
        });
        // `||` and `exists` can swallow an error, including the meter's, so check the meter here.
        if self.meter.reset() {
            return Err(format!(
                "it takes more than the policy's max_work of {}; have it read less, or raise that",
                self.library.max_work
            ));
        }
        value.map_err(|error| wording::describe(&error, &expression.text))
    }

    fn variable(&mut self, name: &str) -> Value {
        let (library, request) = (self.library, self.request);
        match name {
            "args" => value::parts(request.args(), &library.args),
            "tool" => value::tool(request.tool()),
            "run" => value::run(request, library.reads_replies),
            value::REPLIES => value::null(),
            "now" => value::time(request.now()),
            SOURCES => Opaque::boxed(Arc::new(Sources::of(
                request,
                library.origins.clone().unwrap_or_default(),
            ))),
            DISK => Opaque::boxed(Arc::new(Disk {
                lookups: request.lookups().clone(),
                folders: (library.folders.get(request.tool().name()).cloned())
                    .unwrap_or_else(|| vec![".".into()]),
            })),
            site if is_site(site) => {
                let need = library.sites.get(site).cloned();
                let need = need.unwrap_or_else(|| Arc::new(Need::of(Fields::All)));
                Opaque::boxed(Arc::new(Site::new(need, request)))
            }
            PATTERNS => Opaque::boxed(library.patterns.clone()),
            // Keep a named value's error as its value, so that it fails only the conditions that read
            // it.
            _ => {
                let value = match library.values.get(name) {
                    Some(value) => self.evaluate(value),
                    None => Err("it is not defined".to_owned()),
                };
                match value {
                    Ok(value) => value,
                    Err(why) if why.starts_with("in `") => Opaque::boxed(Arc::new(why)),
                    Err(why) => Opaque::boxed(Arc::new(format!("in `{name}`, {why}"))),
                }
            }
        }
    }
}
