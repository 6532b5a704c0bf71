//! What the gate records for each way in which a command can end.

use std::fs::{self, File};
use std::io;
use std::process::Command;
use std::time::Duration;

use serde_json::json;
use stepgate_core::{
    Agent, AgentError, AgentInput, Blob, Call, CallStatus, Decision, Driver, Effect, Gate, Limits,
    Output, Part, ProposedCall, Run, RunStatus, SqliteStore, ToolSpec, async_trait,
};
use stepgate_process::{CommandTool, Program};
use tempfile::TempDir;
use tokio::net::unix::pipe;

use crate::sh;

/// Asks for the tool again after a failure, as a model would.
struct Persistent;

#[async_trait]
impl Agent for Persistent {
    async fn decide(&self, input: &AgentInput<'_>) -> Result<Decision, AgentError> {
        if input
            .run()
            .calls()
            .any(|call| call.status() == CallStatus::Succeeded)
        {
            return Ok(Decision::complete("Paid."));
        }
        let args = r#"{ "to": "Zoë", "amount": 40.0 }"#;
        Ok(Decision::calls([ProposedCall::raw("pay", args)]))
    }
}

fn spec(effect: Effect) -> ToolSpec {
    ToolSpec::new("pay", "Pays.", effect, json!({"type": "object"}))
}

fn mutation(program: Program) -> CommandTool {
    CommandTool::new(spec(Effect::LocalMutation), program).with_failure_codes([2])
}

/// Returns the run as it is read back from the store.
async fn run_within(limits: Limits, tool: CommandTool) -> Run {
    let store = SqliteStore::in_memory().await.unwrap();
    let gate = Gate::builder(store)
        .limits(limits)
        .tool(tool)
        .build()
        .unwrap();
    let run = Driver::new(gate.clone(), Persistent)
        .start("Pay.")
        .await
        .unwrap();
    gate.reader().run(run.id()).await.unwrap()
}

async fn run(tool: CommandTool) -> Run {
    run_within(Limits::default(), tool).await
}

fn first_call(run: &Run) -> &Call {
    run.calls().next().unwrap()
}

fn result(run: &Run) -> &[Part] {
    assert_eq!(first_call(run).status(), CallStatus::Succeeded);
    first_call(run).output().unwrap().parts()
}

#[track_caller]
fn assert_ended(run: &Run, status: CallStatus, message: &str) {
    let call = first_call(run);
    let said = call
        .output()
        .map(Output::to_text)
        .or(call.reason().map(Into::into));
    assert_eq!(call.status(), status, "{said:?}");
    assert!(
        said.as_ref().is_some_and(|said| said.contains(message)),
        "{said:?}"
    );
}

fn text(text: &str) -> Part {
    Part::Text(text.to_owned())
}

fn binary(bytes: &[u8]) -> Part {
    Part::Other(Blob::new("application/octet-stream", bytes))
}

#[tokio::test]
async fn a_command_gets_the_arguments_in_their_order_and_the_idempotency_key() {
    let run = run(mutation(sh(r#"cat; printf " $STEPGATE_IDEMPOTENCY_KEY""#))).await;
    let key = run.idempotency_key(first_call(&run));
    assert_eq!(
        result(&run),
        [text(&format!(r#"{{"to":"Zoë","amount":40}} {key}"#))]
    );
}

#[tokio::test]
async fn output_of_any_kind_is_recorded_and_read_back() {
    for (printed, expected) in [
        (
            r#"{"paid": true}\n"#,
            Part::Json(json!({"paid": true}).into()),
        ),
        ("paid", text("paid")),
        ("", text("")),
        (r"a\000b", text("a\0b")),
        (r"\377\000", binary(b"\xff\0")),
    ] {
        let run = run(mutation(Program::new("printf").args([printed]))).await;
        assert_eq!(result(&run), [expected]);
    }
}

#[tokio::test]
async fn output_past_the_runs_limit_is_cut_and_marked() {
    for (script, expected) in [
        ("printf abcd", vec![text("abcd")]),
        ("printf 123456", vec![text("1234"), Part::Cut(2)]),
        ("printf abcé", vec![text("abc"), Part::Cut(2)]),
        (r"printf '\377abcd'", vec![binary(b"\xffabc"), Part::Cut(1)]),
        (
            "head -c 50000004 /dev/zero",
            vec![text("\0\0\0\0"), Part::Cut(50_000_000)],
        ),
    ] {
        let limits = Limits::default().with_max_result_bytes(4);
        assert_eq!(
            result(&run_within(limits, mutation(sh(script))).await),
            expected,
            "{script}"
        );
    }
}

#[tokio::test]
async fn a_declared_code_is_a_failure_that_quotes_both_streams() {
    let run = run(mutation(sh(
        "echo not paid; echo no such order >&2; exit 2",
    )))
    .await;
    let message = "`sh` exited with code 2\nstdout: not paid\nstderr: no such order";
    assert_ended(&run, CallStatus::Failed, message);
}

#[tokio::test]
async fn a_program_that_cannot_start_is_a_failure() {
    let run = run(mutation(Program::new("./no-such-program"))).await;
    assert_ended(
        &run,
        CallStatus::Failed,
        "`./no-such-program` could not be started",
    );
}

#[tokio::test]
async fn a_script_that_pays_and_then_exits_with_one_is_not_run_again() {
    let dir = TempDir::new().unwrap();
    let script = "echo paid >> ledger; echo 'read timed out' >&2; exit 1";
    let run = run(mutation(sh(script).current_dir(dir.path()))).await;
    assert_ended(
        &run,
        CallStatus::Unknown,
        "exited with code 1\nstderr: read timed out",
    );
    assert_eq!(run.status(), RunStatus::Waiting);
    assert_eq!(
        fs::read_to_string(dir.path().join("ledger")).unwrap(),
        "paid\n"
    );
}

#[tokio::test]
async fn death_by_a_signal_is_unknown() {
    let tool = mutation(sh("kill -9 $$")).with_failure_codes([9, 137]);
    assert_ended(
        &run(tool).await,
        CallStatus::Unknown,
        "was killed by signal 9",
    );
}

#[tokio::test]
async fn any_bad_ending_of_a_read_is_a_failure() {
    let tool = CommandTool::new(spec(Effect::ReadOnly), sh("exit 1"));
    assert_ended(&run(tool).await, CallStatus::Failed, "exited with code 1");
}

#[tokio::test]
async fn a_timeout_is_unknown_and_leaves_no_process_to_act_later() {
    let dir = TempDir::new().unwrap();
    let fifo = dir.path().join("fifo");
    assert!(
        Command::new("mkfifo")
            .arg(&fifo)
            .status()
            .unwrap()
            .success()
    );
    let witness = pipe::OpenOptions::new().open_receiver(&fifo).unwrap();

    let program = sh("(sleep 30; echo paid late) > fifo & wait").current_dir(dir.path());
    let spec = spec(Effect::LocalMutation).with_timeout(Duration::from_secs(1));
    let run = run(CommandTool::new(spec, program)).await;
    assert_eq!(first_call(&run).status(), CallStatus::Unknown);

    // This read ends only when no process holds the other end.
    let witness = File::from(witness.into_blocking_fd().unwrap());
    assert_eq!(io::read_to_string(witness).unwrap(), "");
}

#[tokio::test]
async fn an_error_holds_no_credential_whole_or_cut() {
    let script =
        r#"printf '%s %4074s%s' "$KEY" '' "$KEY"; printf '%s%4088s' "$KEY" last >&2; exit 1"#;
    for max_result_bytes in [1 << 20, 4096] {
        let limits = Limits::default().with_max_result_bytes(max_result_bytes);
        let run = run_within(limits, mutation(sh(script).env("KEY", "sk-abcdefghij"))).await;
        let recorded = format!("{run:?}");
        assert!(recorded.contains("stdout: [secret]"), "{recorded}");
        assert!(
            !recorded.contains("sk-a") && !recorded.contains("efghij"),
            "{recorded}"
        );
    }
}

#[tokio::test]
async fn a_success_holds_no_key_and_keeps_what_is_no_key() {
    let key = "sk-live-0123456789abcdef";
    let url = "postgres://app:hunter2@db/shop";
    let ordinary = [
        ("JIRA_PROJECT_KEY", "PLATFORM"),
        ("SSH_KEY", "~/.ssh/id_ed25519_deploy"),
        ("API_URL", "https://example.com:8443/a@b"),
        ("REGION", "europe-west-frankfurt"),
    ];
    let script = r#"printf '{"said": "%s"}' "$STRIPE_KEY $DB $2 $JIRA_PROJECT_KEY $SSH_KEY $API_URL $REGION""#;
    let program = sh(script).args(["sh", "--api-token", "tok_0123456789abcdef"]);
    let variables = [("STRIPE_KEY", key), ("DB", url)].into_iter();
    let program =
        (variables.chain(ordinary)).fold(program, |it, (name, value)| it.env(name, value));
    let kept = ordinary.map(|(_, value)| value).join(" ");
    let said = json!({"said": format!("[secret] postgres://[secret]@db/shop [secret] {kept}")});
    let whole = run(mutation(program.clone())).await;
    assert_eq!(result(&whole), [Part::Json(said.into())]);

    let cut = run_within(
        Limits::default().with_max_result_bytes(30),
        mutation(program),
    )
    .await;
    assert!(matches!(result(&cut), [Part::Text(text), Part::Cut(_)] if text == r#"{"said": ""#));
}

#[tokio::test]
async fn a_key_is_masked_in_bytes_and_in_json_that_escapes_it() {
    let with_key = |script| mutation(sh(script).env("KEY", "ab/0123456789abcdef"));
    let binary = run(with_key(r#"printf '\377%s\376' "$KEY""#)).await;
    let masked = Output::from_bytes(b"\xff[secret]\xfe".to_vec());
    assert_eq!(result(&binary), masked.parts());
    let escaped = run(with_key(r#"echo "[\"$KEY\"]" | sed 's,/,\\/,'"#)).await;
    assert_eq!(result(&escaped), [Part::Json(json!(["[secret]"]).into())]);
}
