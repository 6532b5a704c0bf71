//! What passes through the proxy, over stdio and over HTTP.

use std::io::{Read, Write};
use std::net::TcpStream;

use rustix::process::Signal;
use serde_json::{Value, json};

use super::{make_remote, proxied, proxied_by};
use crate::support::{Host, Process, Project, Upstream, call, refund, text};

fn rich() -> Value {
    json!({
        "content": [
            {"type": "text", "text": "a chart", "annotations": {"priority": 1}, "later": true},
            {"type": "image", "mimeType": "image/png", "data": "QUJD".repeat(140_000)},
            {"type": "hologram", "depth": 3},
        ],
        "structuredContent": {"id": 9_007_199_254_740_993_u64},
        "_meta": {"trace": "t1"},
        "later": {"a": null},
    })
}

#[test]
fn a_result_passes_whole_after_its_progress() {
    let upstream = Upstream::new();
    for server in [upstream.command(""), upstream.url()] {
        let project = proxied_by(&upstream, &server, "");
        make_remote(&project);
        let (mut host, args) = (Host::of(&project), json!({"result": rich()}));
        assert!(host.call("s_write", &args) == rich());
        let progress: Vec<_> = host
            .backlog
            .iter()
            .map(|sent| {
                (
                    sent["params"]["progressToken"].clone(),
                    sent["params"]["progress"].as_f64(),
                )
            })
            .collect();
        assert_eq!(progress, [1.0, 2.0].map(|done| (json!("p2"), Some(done))));

        let again = host.call("s_write", &args);
        assert!(
            again["content"][2] == rich()["content"][1]
                && again["structuredContent"] == rich()["structuredContent"]
        );
    }
}

#[test]
fn half_an_emoji_does_not_cost_a_result() {
    let (_upstream, project) = proxied("");
    let answer = Host::of(&project).call("s_write", &json!({"account": "HALF"}));

    assert_eq!(text(&answer), "did {\"account\":\"\u{fffd}\"}");
}

#[test]
fn arguments_that_have_no_canonical_form_are_invalid_and_every_request_is_answered() {
    let (upstream, project) = proxied("");
    let mut host = Host::of(&project);
    let mut ask = |method: &str, args: &str| {
        host.write(&format!(
            r#"{{"jsonrpc":"2.0","id":"a","method":"{method}","params":{{"name":"s_write","arguments":{{"force":{args}}}}}}}"#
        ));
        host.hear(|message| message["id"] == "a")
    };
    let deep = "[".repeat(200) + &"]".repeat(200);
    for (args, problem) in [
        ("123456789012345678901234567890", "64 bits"),
        (r#"1,"force":2"#, "repeated"),
        (r#""\ud83d""#, "surrogate"),
        ("1e400", "too large"),
        (&deep, "nesting"),
    ] {
        let answer = text(&ask("tools/call", args)["result"]);
        assert!(
            answer.starts_with("INVALID") && answer.contains(problem),
            "{answer}"
        );
    }
    assert_eq!(ask("prompts/get", "1e400")["error"]["code"], -32700);
    assert_eq!(upstream.calls().len(), 0);
}

#[test]
fn resources_and_prompts_pass_only_where_they_are_turned_on() {
    let (_upstream, project) = proxied("");
    let mut host = Host::of(&project);
    assert_eq!(
        host.request("resources/list", json!({}))["result"]["resources"],
        json!([])
    );
    assert!(host.request("resources/read", json!({"uri": "note://a"}))["error"].is_object());
    assert!(host.request("prompts/get", json!({"name": "greet"}))["error"].is_object());

    project.edit(
        "stepgate.toml",
        "[mcp.s]",
        "[mcp.s]\nresources = true\nprompts = true",
    );
    let mut host = Host::of(&project);
    assert_eq!(
        host.request("resources/list", json!({}))["result"]["resources"][0]["uri"],
        "note://a"
    );
    assert_eq!(
        host.request("resources/read", json!({"uri": "note://a"}))["result"]["contents"][0]["text"],
        "a note"
    );
    assert_eq!(
        host.request("prompts/list", json!({}))["result"]["prompts"][0]["name"],
        "greet"
    );
    let prompt = host.request(
        "prompts/get",
        json!({"name": "greet", "arguments": {"who": "you"}}),
    );
    assert_eq!(prompt["result"]["messages"][0]["content"]["text"], "you");
}

#[test]
fn over_http_a_call_needs_the_token_and_no_foreign_origin_or_host() {
    const TOKEN: &str = "Authorization: Bearer sixteen-bytes-or-more";
    let (upstream, project) = proxied("token_env = 'TOKEN'");
    let proxy = Process::spawn(
        project
            .command("proxy --http 0")
            .env("TOKEN", "sixteen-bytes-or-more"),
    );
    proxy.expect("/mcp");
    let address = proxy
        .stderr()
        .split("http://")
        .nth(1)
        .unwrap()
        .split('/')
        .next()
        .unwrap()
        .to_owned();
    let post = |host: &str, headers: &str, arguments: &str| {
        let meta = json!({"io.modelcontextprotocol/protocolVersion": "2026-07-28", "io.modelcontextprotocol/clientCapabilities": {}});
        let params = json!({"name": "s_read", "arguments": "ARGUMENTS", "_meta": meta});
        let body = json!({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params})
            .to_string()
            .replace("\"ARGUMENTS\"", arguments);
        let mut stream = TcpStream::connect(&address).unwrap();
        let head = format!(
            "POST /mcp HTTP/1.0\nHost: {host}\n{headers}\nContent-Type: application/json\nAccept: application/json, text/event-stream\n\
             MCP-Protocol-Version: 2026-07-28\nMcp-Method: tools/call\nMcp-Name: s_read\nContent-Length: {}\n\n",
            body.len()
        );
        // A refusal may come, and close the connection, before all of the body is sent.
        let _ = stream.write_all((head.replace('\n', "\r\n") + &body).as_bytes());
        let mut answer = Vec::new();
        let _ = stream.read_to_end(&mut answer);
        String::from_utf8(answer).unwrap()
    };

    for (host, headers, status) in [
        (&*address, "X: y".to_owned(), "401"),
        (&address, format!("{TOKEN}x"), "401"),
        (
            &address,
            format!("{TOKEN}\nOrigin: https://page.example"),
            "403",
        ),
        ("page.example", TOKEN.to_owned(), "403"),
    ] {
        let answer = post(host, &headers, "{}");
        assert_eq!(
            answer.split(' ').nth(1),
            Some(status),
            "{headers}: {answer:.300}"
        );
    }
    assert!(post(&address, TOKEN, r#"{"force": 1, "force": 2}"#).contains("INVALID"));
    assert_eq!(upstream.calls().len(), 0);

    let answer = post(&address, TOKEN, &json!({"result": rich()}).to_string());
    let message: Value = answer[answer.find('{').unwrap()..=answer.rfind('}').unwrap()]
        .parse()
        .unwrap();
    let mut expected = rich();
    expected["resultType"] = "complete".into();
    assert!(message["result"] == expected, "{answer:.400}");
    proxy.signal(Signal::TERM);
    assert!(!proxy.finish().exits(0).stderr.contains("sixteen"));
    project
        .run("proxy --http 192.0.2.1:1 --no-token")
        .exits(2)
        .tells("loopback");
}

#[test]
fn a_run_that_only_bears_a_proxys_label_is_not_taken_for_its_own() {
    let project = Project::scripted(&[call("lookup", json!({})), refund(40)]);
    let label = "--label stepgate.proxy.scope=default";
    project.run(&format!("run --id r1 {label} goal")).exits(3);
    project.approve();
    let mut host = Host::of(&project);
    let status = text(&host.call("gate_status", &json!({})));
    host.finish();
    assert!(!status.contains("r1"), "{status}");
    assert_eq!(project.show()["status"], "queued");
}
