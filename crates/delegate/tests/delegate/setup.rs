//! What a config may say, and the command line and the spec that come of it.

use std::time::Duration;

use serde_json::json;
use stepgate_core::Effect;
use stepgate_delegate::{Cli, Delegate, DelegateBuilder, SetupError};
use stepgate_plan::Verifier;

use crate::support::{Driven, Site, result, script, script_as};

fn coder(cli: Cli) -> DelegateBuilder {
    Delegate::builder("coder", cli)
}

#[test]
fn a_bypass_is_refused_in_every_spelling() {
    let attempts = [
        (Cli::Claude, "--dangerously-skip-permissions"),
        (Cli::Claude, "--allow-dangerously-skip-permissions"),
        (Cli::Claude, "--permission-mode bypassPermissions"),
        (Cli::Claude, "--permission-mode=bypassPermissions"),
        (
            Cli::Claude,
            r#"--settings {"permissions":{"allow":["Bash"]}}"#,
        ),
        (Cli::Claude, "--allowedTools Bash"),
        (Cli::Claude, "--add-dir /"),
        (Cli::Claude, "--effort --dangerously-skip-permissions"),
        (Cli::Claude, "--effort low --continue"),
        (Cli::Claude, "--disallowed-tools Bash Edit"),
        (Cli::Claude, "--restricted=false"),
        (Cli::Claude, "--effort"),
        (Cli::Claude, "--"),
        (Cli::Codex, "--yolo"),
        (Cli::Codex, "-s danger-full-access"),
        (Cli::Codex, "-sdanger-full-access"),
        (Cli::Codex, "-c sandbox_mode=danger-full-access"),
        (Cli::Codex, "-csandbox_mode=danger-full-access"),
        (Cli::Codex, "--config=approval_policy=never"),
        (Cli::Codex, "-c model_verbosity=\"low\"\nsandbox_mode=\"x\""),
        (Cli::Codex, "--profile lax"),
        (Cli::Codex, "resume --last"),
        (Cli::Gemini, "-y"),
        (Cli::Gemini, "-sy"),
        (Cli::Gemini, "--approvalMode=yolo"),
        (Cli::Gemini, "--sandbox false"),
        (Cli::Gemini, "--sandbox=false"),
        (Cli::Gemini, "--no-sandbox"),
        (Cli::Gemini, "--skip-trust"),
    ];
    for (cli, words) in attempts {
        let in_args = coder(cli).args(words.split(' '));
        let in_command = coder(cli).command("npx", words.split(' '));
        for built in [in_args.build(), in_command.build()] {
            let is_refused = matches!(built, Err(SetupError::Flag { .. }));
            assert!(is_refused, "{cli} {words}: {built:?}");
        }
    }
}

#[test]
fn settings_that_make_no_sense_are_refused_by_name() {
    let codex = || coder(Cli::Codex);
    let cases = [
        (
            codex().args(["--token=hunter2"]),
            "`--token` is refused: only flags that leave the CLI's safeguards on may be added, \
             which are --config, --local-provider, --oss, --strict-config",
        ),
        (
            coder(Cli::Gemini).inherit_env("GEMINI_CLI_TRUST_WORKSPACE"),
            "the variable GEMINI_CLI_TRUST_WORKSPACE is refused",
        ),
        (
            codex().model("-y".to_owned()),
            r#""-y" is not a valid model name"#,
        ),
        (codex().effect(Effect::ReadOnly), "set read_only as well"),
        (codex().timeout(Duration::ZERO), "timeout must be more"),
        (codex().max_output_bytes(0), "max_output_bytes must be"),
        (coder(Cli::Antigravity).args(["chat"]), "takes no args"),
        (Delegate::builder("a b", Cli::Codex), "tool name"),
    ];
    for (builder, expected) in cases {
        let error = builder.build().unwrap_err().to_string();
        assert!(error.contains(expected), "{error}");
    }
}

#[tokio::test]
async fn each_cli_is_given_the_command_line_that_the_manual_shows() {
    let claude = "--print --output-format=stream-json --verbose --permission-prompts=none";
    let cases = [
        (
            Cli::Claude,
            false,
            format!("{claude} --permission-mode=acceptEdits"),
        ),
        (
            Cli::Claude,
            true,
            format!(
                "{claude} --permission-mode=dontAsk --tools=Read,Glob,Grep --strict-mcp-config"
            ),
        ),
        (
            Cli::Codex,
            false,
            "exec --json --sandbox=workspace-write -".to_owned(),
        ),
        (
            Cli::Codex,
            true,
            "exec --json --sandbox=read-only -".to_owned(),
        ),
        (
            Cli::Gemini,
            false,
            "--output-format=stream-json --approval-mode=auto_edit --admin-policy=".to_owned(),
        ),
        (
            Cli::Gemini,
            true,
            "--output-format=stream-json --approval-mode=default --admin-policy=".to_owned(),
        ),
    ];
    let site = Site::new();
    for (cli, is_read_only, expected) in cases {
        let delegate = script_as(site.root(), "coder", cli).read_only(is_read_only);
        let verifier = Verifier::builder(site.workspace());
        let mut run = Driven::new(site.root(), verifier, [delegate]).await;
        run.delegate("").await;
        let args = site.read("args").replace('\n', " ");
        assert_eq!(args.split('/').next().unwrap().trim(), expected);
    }
}

#[tokio::test]
async fn gemini_is_denied_the_tools_that_would_end_in_approving_everything() {
    let site = Site::new();
    let gemini = script_as(site.root(), "coder", Cli::Gemini);
    let mut run = Driven::new(site.root(), Verifier::builder(site.workspace()), [gemini]).await;
    run.delegate(r#"cp "${3#*=}" ../policy"#).await;
    let policy = site.read("policy");
    assert!(policy.contains("exit_plan_mode") && policy.contains("deny"));
}

#[tokio::test]
async fn added_flags_are_passed_as_one_word_each_and_the_prompt_never_comes_first() {
    let site = Site::new();
    let delegate = script(site.root(), "coder").model("o9".to_owned()).args([
        "-c",
        "model_verbosity=low",
        "--oss",
    ]);
    let mut run = Driven::new(site.root(), Verifier::builder(site.workspace()), [delegate]).await;
    run.call("coder", json!({"prompt": "/config"}), "").await;
    let args = site.read("args");
    let added = "\n--model=o9\n--config=model_verbosity=low\n--oss\n-\n";
    assert!(args.ends_with(added), "{args}");
    let input = site.read("input");
    assert!(input.starts_with("Do ") && input.ends_with("\n\n/config\n"));
}

#[tokio::test]
async fn an_inherited_value_reaches_the_cli_and_not_the_record_and_nothing_else_is_inherited() {
    let site = Site::new();
    let delegate = script(site.root(), "coder").inherit_env("CARGO_PKG_NAME");
    let mut run = Driven::new(site.root(), Verifier::builder(site.workspace()), [delegate]).await;
    let deed = r#"echo "<$CARGO_PKG_NAME> <$CARGO_PKG_VERSION>" >&2; exit 1"#;
    assert_eq!(result(&run.delegate(deed).await)["report"], "<[secret]> <>");
}

#[tokio::test]
async fn a_credential_that_the_cap_on_errors_cuts_in_two_is_left_out() {
    let site = Site::new();
    let delegate = script(site.root(), "coder").env("KEY", "sk-0123456789abcdef");
    let mut run = Driven::new(site.root(), Verifier::builder(site.workspace()), [delegate]).await;
    let deed = r#"printf '%s\n%4085s' "$KEY" last >&2; exit 1"#;
    assert_eq!(result(&run.delegate(deed).await)["report"], "last");
}

#[tokio::test]
async fn a_credential_is_masked_in_a_checks_output_before_that_is_clipped() {
    let site = Site::new();
    let delegate = script(site.root(), "coder").env("KEY", "sk-0123456789abcdef");
    let check = stepgate_plan::Check::command("shows", ["sh", "-c", "cat leak; false"]);
    let mut run = Driven::new(
        site.root(),
        Verifier::builder(site.workspace()).check(check),
        [delegate],
    )
    .await;
    let deed = r#"printf 'x%991s%s%4000s' '' "$KEY" end >leak; echo '{"type":"turn.completed"}'"#;
    let after = run.delegate(deed).await;
    assert_eq!(result(&after)["verdict"], "unverified");
    assert!(!format!("{after:?}").contains("sk-0123"));
}

#[test]
fn an_approval_is_bound_to_what_runs_and_not_to_a_credential() {
    let digest = |builder: DelegateBuilder| builder.build().unwrap().spec().unwrap().digest();
    let base = || coder(Cli::Codex).env("KEY", "one");
    assert_eq!(digest(base()), digest(base().env("KEY", "two")));
    for other in [
        base().command("elsewhere", ["codex"]),
        base().args(["--oss"]),
        base().model("o9".to_owned()),
        base().inherit_env("OTHER"),
    ] {
        assert_ne!(digest(base()), digest(other));
    }
    assert!(!format!("{:?}", base().env("KEY", "hunter2")).contains("hunter2"));
}

#[test]
fn the_effect_follows_the_mode_unless_it_is_given() {
    let effect = |builder: DelegateBuilder| builder.build().unwrap().spec().unwrap().effect();
    let reader = || coder(Cli::Claude).read_only(true);
    assert_eq!(effect(coder(Cli::Claude)), Effect::LocalMutation);
    assert_eq!(effect(reader()), Effect::ReadOnly);
    let given = Effect::RemoteMutation;
    assert_eq!(effect(reader().effect(given)), given);
}

#[tokio::test]
async fn a_relative_program_starts_from_the_given_folder_and_tells_its_version() {
    let site = Site::after("ln -s /bin/sh ../shell; echo 'echo; echo codex-cli 1.2' >../version");
    let delegate = coder(Cli::Codex)
        .command("./shell", [site.path("version").to_str().unwrap()])
        .relative_to(site.root());
    let found = delegate.build().unwrap().detect().await;
    assert_eq!(found.version(), Some("codex-cli 1.2"));
}
