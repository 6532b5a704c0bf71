//! What large arguments, results and transcripts cost: at most ten times their size.

use std::process::Stdio;

use serde_json::json;

use super::{proxied, proxied_by};
use crate::support::{Host, Project, Upstream};

/// What the allocator's pages and the database's cache add, whatever the size.
const FIXED_BYTES: usize = 16 << 20;
/// So that a slow build is never answered ahead of time.
const LONG_HOLD: &str = "hold = '10m'";

/// The JSON whose tree is largest for its text.
fn rows(bytes: usize) -> String {
    format!(r#"[{}{{"a":0}}]"#, r#"{"a":0},"#.repeat(bytes / 8 - 1))
}

/// The answer to a call, which must cost the proxy at most ten times `bytes`.
#[track_caller]
fn answer_within(bytes: usize, host: &mut Host, args: &str) -> String {
    host.expect("s_write", &json!({}), "did");
    let before = host.peak_bytes();
    let answer = host.call_verbatim("s_write", args);
    let cost = host.peak_bytes() - before;
    assert!(cost <= 10 * bytes + FIXED_BYTES, "{cost} bytes for {bytes}");
    answer
}

#[test]
fn a_large_result_passes_and_is_recorded() {
    let upstream = Upstream::new();
    for bytes in [2_000_000, 4_000_000] {
        let result = format!(
            r#"{{"content":[],"structuredContent":{{"rows":{}}}}}"#,
            rows(bytes)
        );
        upstream.seen().raw.clone_from(&result);
        for server in [upstream.command(""), upstream.url()] {
            let project = proxied_by(&upstream, &server, LONG_HOLD);
            let mut host = Host::of(&project);
            assert!(answer_within(bytes, &mut host, r#"{"result":"RAW"}"#).contains(&result));
        }
    }
}

#[test]
fn secrets_and_rules_add_nothing_to_the_cost_of_what_they_do_not_read() {
    let (upstream, project) = proxied(LONG_HOLD);
    super::set(&project, "write", "secret = ['pin']");
    let earlier = "history.exists(c, c.args.?amount.orValue(0) > 9 || c.result.?pin.hasValue())";
    project.append(&format!(
        "[[policy.rule]]\nname = 'r'\ntool = 's_write'\noutcome = 'allow'\n\
         when = 'args.?amount.orValue(0) > 9 || {earlier}'"
    ));
    let (bytes, mut host) = (1_000_000, Host::of(&project));
    let data = format!(r#"{{"pin":"hunter2","rows":{}}}"#, rows(bytes));
    upstream.seen().raw = format!(r#"{{"content":[],"structuredContent":{data}}}"#);
    let args = format!(r#"{{"result":"RAW","force":{data}}}"#);

    answer_within(2 * bytes, &mut host, &args);
    let before = host.peak_bytes();
    host.expect("s_write", &json!({"amount": 1}), "did");
    assert!(host.peak_bytes() - before <= 10 * bytes);
}

#[test]
fn a_rule_over_large_earlier_calls_keeps_only_the_field_that_it_reads() {
    let (_upstream, project) = proxied(LONG_HOLD);
    let total = "sum(history.filter(c, c.tool == 's_write').map(c, c.args.amount))";
    project.append(&format!(
        "[[policy.rule]]\nname = 'r'\noutcome = 'deny'\nwhen = \"{total} < 0\""
    ));
    let mut host = Host::of(&project);
    let mut write = |amounts: std::ops::Range<usize>| {
        for amount in amounts {
            let force = rows(100_000);
            let args =
                format!(r#"{{"amount":{amount},"result":{{"content":[]}},"force":{force}}}"#);
            assert!(!host.call_verbatim("s_write", &args).contains("DENIED"));
        }
        host.peak_bytes()
    };

    let before = write(0..10);
    assert!(write(10..50) - before <= FIXED_BYTES / 2);
}

#[test]
fn arguments_within_their_limit_are_checked_and_sent() {
    let (upstream, project) = proxied(LONG_HOLD);
    let args = format!(
        r#"{{"result":{{"content":[]}},"force":{}}}"#,
        rows(1_000_000)
    );
    answer_within(args.len(), &mut Host::of(&project), &args);
    assert!(upstream.seen().texts[1].contains(&args));
}

#[test]
fn arguments_past_their_limit_are_neither_parsed_nor_stored() {
    let (upstream, project) = proxied(LONG_HOLD);
    let mut host = Host::of(&project);
    let args = format!(r#"{{"force":{}}}"#, rows(4_000_000));
    let answer = answer_within(args.len(), &mut host, &args);
    assert!(
        answer.contains("INVALID") && answer.contains("max_argument_bytes"),
        "{answer}"
    );
    let stored = "SELECT max(length(payload)) FROM events";
    let longest: u32 = (project.database().query_row(stored, [], |row| row.get(0))).unwrap();
    assert!(longest < 10_000, "{longest}");

    for (extra, word) in [(0, "content"), (1, "INVALID")] {
        let padding = "x".repeat((1 << 20) - r#"{"force":""}"#.len() + extra);
        let answer = host.call_verbatim("s_read", &format!(r#"{{"force":"{padding}"}}"#));
        assert!(answer.contains(word));
    }
    assert_eq!(upstream.calls().len(), 2);
}

#[test]
fn a_large_transcript_is_imported() {
    let (project, rows) = (Project::refunding(), rows(1_000_000));
    let call = format!(r#"{{"type":"tool_use","name":"lookup","input":{{"z":{rows},"a":0}}}}"#);
    let result = format!(r#"{{"type":"tool_result","content":{rows}}}"#);
    let messages = format!(
        r#"{{"role":"assistant","content":[{call}]}},{{"role":"user","content":[{result}]}},{{"role":"user","content":{rows}}}"#
    );
    project.write(
        "small",
        r#"{"messages":[{"role":"user","content":"Hello"}]}"#,
    );
    project.write("large", format!(r#"{{"id":"r1","messages":[{messages}]}}"#));
    let peak_bytes = |file: &str| {
        let mut import = project.command(&format!("import {file}"));
        let mut child = import.stdout(Stdio::null()).spawn().unwrap();
        let (status, mut peak) = (format!("/proc/{}/status", child.id()), 0);
        // The mark only rises, and the process has no memory once it has ended.
        while let Some((_, rest)) = std::fs::read_to_string(&status)
            .unwrap()
            .split_once("VmHWM:")
        {
            peak = rest
                .split_whitespace()
                .next()
                .unwrap()
                .parse::<usize>()
                .unwrap()
                << 10;
            std::thread::sleep(std::time::Duration::from_millis(1));
        }
        assert!(child.wait().unwrap().success());
        peak
    };
    let cost = peak_bytes("large").saturating_sub(peak_bytes("small"));
    assert!(
        cost <= 10 * messages.len() + FIXED_BYTES,
        "{cost} bytes for {}",
        messages.len()
    );
    assert!(
        project
            .run("events r1 --json")
            .stdout
            .contains(r#"{\"z\":["#)
    );
}
