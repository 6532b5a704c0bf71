//! A call from a host's session log, as the hook would have put it to the gate.

use std::path::Path;

use serde_json::Value;
use stepgate_core::{Json, Output, PastCall, ProposedCall, ToolSpec};

use crate::calls::{self, Origin};
use crate::host::Intent;
use crate::impact::{Examiner, Kind};
use crate::work::Authorship;
use crate::{Host, Settings, Variables, project_of, record};

/// A session that has ended.
///
/// Its calls are examined against the files as they are now. Nothing says whose unsaved work or commits a
/// call would have lost then, so those two kinds of impact are left out.
#[derive(Clone, Copy, Debug)]
pub struct PastSession<'a> {
    /// Its host.
    pub host: Host,
    /// The folder that it began in, as an absolute path.
    pub start: &'a Path,
    /// The hook's settings.
    pub settings: &'a Settings,
    /// The environment.
    pub variables: &'a Variables,
}

impl PastSession<'_> {
    /// The host's call of `tool` in `folder`, in the [vocabulary](crate::vocabulary), and the spec that the hook
    /// declares for it. `result` is what the call gave back, or its error.
    pub fn call(
        &self,
        folder: &Path,
        tool: &str,
        args: &Json,
        result: Option<Result<&str, &str>>,
    ) -> (ToolSpec, PastCall) {
        let Self {
            settings,
            variables,
            ..
        } = *self;
        let project = project_of(self.start, variables);
        let places = settings.places(&project, self.start, variables);
        let mut authorship = Authorship::default();
        let examiner = Examiner::new(
            &places,
            variables,
            &settings.disposable,
            &mut authorship,
            &[],
        );
        let intent = intent(self.host, tool, args.value());
        let (mut call, findings) = calls::examine(&intent, &Origin { folder, variables }, examiner);
        record::withhold_secret_edit(&mut call, &findings, &settings.rules);
        call.remove_impact(&[Kind::DiscardsUncommitted, Kind::DiscardsCommits]);

        let (spec, args) = (call.spec(), Value::from(call.args));
        let mut past = PastCall::new(ProposedCall::raw(&call.tool, args.to_string()));
        if let Some(result @ (Ok(text) | Err(text))) = result {
            let reads_a_secret = settings.rules.see_a_secret_in(&call.tool, &args);
            let text = record::masked(text, variables);
            match record::result(&call.tool, reads_a_secret, result.is_err(), text) {
                Ok(json) => past.succeeded(Output::from_value(json)),
                Err(why) => past.failed(Output::text(why)),
            }
        }
        (spec, past)
    }
}

/// A log has a call as the model made it, which a host tidies before it runs a hook.
fn intent(host: Host, name: &str, logged: &Value) -> Intent {
    let mut input = logged.clone();
    if !name.starts_with("mcp__")
        && let Some(command) = input["command"].as_array().and_then(|it| command_line(it))
    {
        input["command"] = command.into();
    }
    let tidied = if name == "web_search" {
        "WebSearch"
    } else {
        name
    };
    // The host has refused a call that lacks an argument.
    Intent::of(host, tidied, input, None).unwrap_or_else(|_| Intent::Other {
        name: name.to_owned(),
        input: logged.clone(),
    })
}

/// Codex logs a command as its words, which are mostly a shell and the line that it is given.
fn command_line(words: &[Value]) -> Option<String> {
    let words: Vec<_> = words.iter().map(Value::as_str).collect::<Option<_>>()?;
    match words[..] {
        [shell, "-c" | "-lc", line] if shell.ends_with("sh") => Some(line.to_owned()),
        _ => shlex::try_join(words).ok(),
    }
}
