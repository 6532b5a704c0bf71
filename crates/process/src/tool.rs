//! A command as a tool: what its output and its way of ending mean.

use std::process::ExitStatus;

use stepgate_core::{
    Blob, Invocation, Output, Part, Reply, Tool, ToolError, ToolSpec, async_trait,
};

use crate::{Credentials, Finished, Program};

const QUOTED_STDOUT_BYTES: usize = 4096;

/// A tool that runs a [`Program`] once for each call.
///
/// The program reads the call's arguments, [as written](stepgate_core::Json::as_written), on its
/// standard input, finds the call's idempotency key in `STEPGATE_IDEMPOTENCY_KEY`, and writes its
/// result to standard output.
///
/// | Ending | Outcome |
/// |---|---|
/// | exit code 0 | success |
/// | it could not be started, or exits with a [failure code](Self::with_failure_codes) | failure |
/// | any other code, a signal, the spec's timeout | unknown for a mutation; failure for a read |
///
/// A script that pays and then trips over the reply exits with 1 like one that never began, which
/// is why no code means failure unless it is declared to. An error quotes what the program wrote, with
/// its [credentials](Program::credentials) masked. A result has its [keys](Program::keys) masked.
#[derive(Clone, Debug)]
pub struct CommandTool {
    spec: ToolSpec,
    program: Program,
    failure_codes: Vec<i32>,
}

impl CommandTool {
    /// The environment variable that holds the call's idempotency key, and so also tells a program that
    /// it is run for an agent.
    pub const KEY_VARIABLE: &str = "STEPGATE_IDEMPOTENCY_KEY";

    /// Offers `program` as the tool that `spec` describes.
    pub fn new(spec: ToolSpec, program: Program) -> Self {
        Self {
            spec: spec.run_by(program.identity()),
            program,
            failure_codes: Vec::new(),
        }
    }

    /// Sets the exit codes by which the program states that it did nothing. Zero is always success.
    #[must_use]
    pub fn with_failure_codes(mut self, codes: impl IntoIterator<Item = i32>) -> Self {
        self.failure_codes = codes.into_iter().collect();
        self
    }

    fn states_failure(&self, status: ExitStatus) -> bool {
        (status.code()).is_some_and(|code| self.failure_codes.contains(&code))
    }
}

#[async_trait]
impl Tool for CommandTool {
    fn spec(&self) -> &ToolSpec {
        &self.spec
    }

    async fn call(&self, call: Invocation) -> Result<Reply, ToolError> {
        let name = self.program.path().display();
        let program = (self.program.clone()).env(Self::KEY_VARIABLE, call.idempotency_key());
        let child = program.spawn().map_err(|error| {
            ToolError::failed(format!("`{name}` could not be started: {error}"))
        })?;

        let input = call.args().as_written().as_bytes();
        let finished = child
            .finish(input, call.run().limits().max_result_bytes())
            .await
            .map_err(|error| ToolError::unknown(format!("lost track of `{name}`: {error}")))?;

        if finished.status.success() {
            let (bytes, dropped) = self.program.keys().mask_bytes(finished.stdout);
            return Ok(output(bytes, dropped).into());
        }
        let ending = describe(&finished, &self.program.credentials());
        let message = format!("`{name}` {ending}");
        if self.states_failure(finished.status) {
            Err(ToolError::failed(message))
        } else {
            Err(ToolError::unknown(message))
        }
    }
}

/// Output that was cut is never read as JSON: the start of a number is a different number.
fn output(bytes: Vec<u8>, dropped: u64) -> Output {
    if dropped == 0 {
        return Output::from_bytes(bytes);
    }
    let bytes = &bytes[..];
    let text_len = match str::from_utf8(bytes) {
        Ok(text) => text.len(),
        // The only fault is that the cut fell inside a character.
        Err(error) if error.error_len().is_none() => error.valid_up_to(),
        Err(_) => {
            let blob = Blob::new("application/octet-stream", bytes);
            return Output::new([Part::Other(blob), Part::Cut(dropped)]);
        }
    };
    let (text, split_character) = bytes.split_at(text_len);
    Output::new([
        Part::Text(String::from_utf8_lossy(text).into_owned()),
        Part::Cut(dropped + split_character.len() as u64),
    ])
}

/// Quotes both streams, since scripts explain themselves on either, and a receipt on standard
/// output is evidence for whoever must settle an unknown outcome.
fn describe(finished: &Finished, credentials: &Credentials) -> String {
    let mut message = finished.ending();
    let mut quote = |stream: &str, before: &str, text: &str, after: &str| {
        if !text.trim().is_empty() {
            message += &format!("\n{stream}: {before}{}{after}", text.trim());
        }
    };
    let ellipsis = |is_cut| if is_cut { "…" } else { "" };

    let stdout = credentials.mask_stdout(finished);
    let stderr = credentials.mask_stderr(finished);
    let quoted = &stdout[..stdout.floor_char_boundary(QUOTED_STDOUT_BYTES)];
    let has_more = quoted.len() < stdout.len() || finished.stdout.dropped() > 0;
    quote("stdout", "", quoted, ellipsis(has_more));
    let had_more = finished.stderr.dropped() > 0;
    quote("stderr", ellipsis(had_more), &stderr, "");
    message
}
