//! A config as a Rust program uses it. The command's tests cover each key of the file.

#![cfg(test)]

use std::fs;
use std::os::unix::fs::{MetadataExt, chown};
use std::path::Path;

use serde_json::json;
use stepgate_calls::CallOutcome;
use stepgate_config::Config;
use stepgate_core::store::RunQuery;
use stepgate_text::file::replace;
use tempfile::TempDir;

fn write(path: &Path, text: &str) {
    replace(path, 0o600, |file| file.write_all(text.as_bytes())).unwrap();
}

fn config(text: &str) -> (TempDir, Config) {
    let folder = TempDir::new().unwrap();
    let path = folder.path().join("stepgate.toml");
    write(&path, text);
    (folder, Config::load(path).unwrap())
}

#[tokio::test]
async fn single_calls_get_the_scope_and_the_repeat_windows_of_the_file() {
    let (_folder, config) = config(
        "[proxy]\nscope = 'shop'\n[policy]\nremote_mutation = 'allow'\n\
         [tools.once]\ndescription = 'Once'\neffect = 'remote_mutation'\ncommand = ['true']\n\
         [tools.often]\ndescription = 'Often'\neffect = 'remote_mutation'\ncommand = ['true']\n\
         repeat_window = '0s'",
    );
    let calls = config.open_calls().await.unwrap().build().unwrap();

    let mut were_duplicates = Vec::new();
    for tool in ["once", "once", "often", "often"] {
        let outcome = calls.call(tool, json!({})).await.unwrap();
        were_duplicates.push(matches!(outcome, CallOutcome::Duplicate { .. }));
    }
    assert_eq!(were_duplicates, [false, true, false, false]);

    let runs = calls.runs(None, RunQuery::default()).await.unwrap();
    let scopes = Vec::from_iter(runs.iter().map(|run| run.scope.as_deref()));
    assert_eq!(scopes, [Some("shop"); 3]);
}

#[test]
fn a_tool_that_a_caller_runs_cannot_ask_for_retries() {
    let entry = "[tools.pay]\neffect = 'remote_mutation'\nidempotent_for = '1h'";
    let (_folder, config) = config(entry);
    let refused = config.gate_for_callers().map(drop).unwrap_err();
    assert!(
        refused.to_string().contains("needs a `command`"),
        "{refused}"
    );
}

#[test]
fn debug_output_has_none_of_the_files_text() {
    let (_folder, config) = config("db = 'postgres://app:hunter2@db.example/runs'");
    let shown = format!("{config:?}");
    assert!(shown.contains("stepgate.toml") && !shown.contains("hunter2"));
}

#[test]
fn a_replaced_file_belongs_to_whoever_wrote_it() {
    let folder = TempDir::new().unwrap();
    let path = folder.path().join("login");
    write(&path, "old");
    // Only root can give a file away, and only root's writes could keep that owner.
    let _ = chown(&path, Some(65_534), None);

    write(&path, "new");
    let (file, own) = (
        fs::metadata(&path).unwrap(),
        folder.path().metadata().unwrap(),
    );
    assert_eq!((file.uid(), file.mode() & 0o777), (own.uid(), 0o600));
}
