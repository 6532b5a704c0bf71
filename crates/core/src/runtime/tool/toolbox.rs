//! A gate's tools by name, each with its schema compiled and its spec hashed once.

use std::collections::HashMap;
use std::sync::Arc;

use stepgate_text::{contain, shorten};

use crate::machine::transition::judge::{Valid, Validator};
use crate::{ArgumentCheck, Call, Digest, InvalidInput, Run, Tool, ToolSet, ToolSpec};

pub(crate) struct Registered {
    pub(crate) tool: Arc<dyn Tool>,
    pub(crate) spec: ToolSpec,
    pub(crate) digest: Digest,
    check: ArgumentCheck,
}

pub(crate) struct Toolbox {
    by_name: HashMap<String, Registered>,
    specs: ToolSet,
}

impl Toolbox {
    pub(crate) fn new(tools: Vec<Arc<dyn Tool>>) -> Result<Self, InvalidInput> {
        let mut by_name = HashMap::new();
        let mut specs = Vec::new();
        for tool in tools {
            let spec = tool.spec().clone();
            let name = spec.name().to_owned();
            if !(spec.is_run_by_caller() && name == ToolSpec::USER_MESSAGE) {
                ToolSpec::check_name(&name)?;
            }
            if by_name.contains_key(&name) {
                return Err(InvalidInput::new(format!("two tools are named `{name}`")));
            }
            specs.push(spec.clone());
            let registered = Registered {
                check: ArgumentCheck::new(&spec)?,
                digest: spec.digest(),
                spec,
                tool,
            };
            by_name.insert(name, registered);
        }
        let specs = specs.into_iter().collect();
        Ok(Self { by_name, specs })
    }

    pub(crate) fn specs(&self) -> &ToolSet {
        &self.specs
    }

    pub(crate) fn get(&self, name: &str) -> Option<&Registered> {
        self.by_name.get(name)
    }
}

impl Validator for Toolbox {
    fn validate(&self, run: &Run, call: &Call) -> Result<Valid<'_>, String> {
        let offered = self.get(call.tool()).filter(|_| run.may_use(call.tool()));
        let Some(registered) = offered else {
            let names: Vec<_> = run.tools().iter().map(ToolSpec::name).collect();
            return Err(format!(
                "there is no tool named {:?}; the tools are: {}",
                shorten(call.tool(), 80),
                shorten(&names.join(", "), 2000)
            ));
        };
        let args = registered.check.check_call(call, run.limits());
        let args = args.map_err(|problem| problem.to_string())?;
        contain(|| registered.tool.check(&args))
            .flatten()
            .map_err(|problem| format!("the tool does not accept the call: {problem}"))?;
        let (spec, digest) = (&registered.spec, registered.digest);
        Ok(Valid { spec, digest, args })
    }
}
