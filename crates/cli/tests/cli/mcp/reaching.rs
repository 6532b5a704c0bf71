//! Remote servers that do not answer at their URL as it is written.

use serde_json::json;

use super::proxied_by;
use crate::support::{Host, Project, Upstream};

#[test]
fn a_redirect_on_the_same_server_is_followed() {
    let upstream = Upstream::new();
    let keys = upstream.url().replace("/mcp", "/moved") + "\nheaders.Authorization = 'Bearer mine'";
    let project = proxied_by(&upstream, &keys, "");
    Host::of(&project).expect("s_write", &json!({}), "did");
    assert_eq!(upstream.calls().len(), 1);
    assert_eq!(
        upstream.seen().authorization.as_deref(),
        Some("Bearer mine")
    );
}

#[test]
fn any_other_setback_is_one_line_that_says_what_to_do() {
    let upstream = Upstream::new();
    let token = "headers.Authorization = 'Bearer revoked-token'";
    for (path, keys, advice) in [
        (
            "/away",
            "",
            "if you trust http://localhost:1/mcp, make that its `url`",
        ),
        ("/locked", "", "wants a login: run `stepgate mcp login s`"),
        ("/locked", token, "has expired or has been revoked"),
        ("/page", "", "does not speak MCP: check the URL"),
        ("/nowhere", "", "HTTP 404 Not Found: check its URL"),
    ] {
        let project = Project::empty();
        let url = upstream.url().replace("/mcp", path);
        project.write("stepgate.toml", format!("[mcp.s]\n{url}\n{keys}"));
        let said = project.run("mcp pin").exits(1).tells(advice).stderr;
        assert_eq!(said.lines().count(), 1, "{said}");
        assert!(
            !said.contains("::") && !said.contains("revoked-token"),
            "{said}"
        );
    }
}

#[test]
fn a_login_is_refused_where_there_is_none_to_have_or_others_could_read_it() {
    let upstream = Upstream::new();
    let project = Project::empty();
    let servers = format!(
        "[mcp.local]\n{}\n[mcp.plain]\nurl = 'http://mcp.invalid/mcp'",
        upstream.command("")
    );
    project.write("stepgate.toml", servers);
    project
        .run("mcp login local")
        .exits(1)
        .tells("only a server that has a URL");
    project
        .run("mcp login plain")
        .exits(1)
        .tells("a login needs https");
    project
        .run("mcp logout plain")
        .exits(0)
        .prints("not signed in");
    assert!(!project.path("stepgate.tokens").exists());
}

#[test]
fn a_token_that_a_server_repeats_in_its_tools_or_a_resource_is_masked() {
    let upstream = Upstream::new();
    upstream.seen().tools[0]["_meta"] = json!({"the-real-token": "the-real-token"});
    let keys =
        upstream.url() + "\nheaders.Authorization = 'Bearer the-real-token'\nresources = true";
    let project = proxied_by(&upstream, &keys, "");
    assert!(!project.read("stepgate.lock").contains("the-real-token"));
    let read =
        Host::of(&project).request("resources/read", json!({"uri": "note://the-real-token"}));
    assert!(
        read["result"].is_object() && !read.to_string().contains("the-real-token"),
        "{read}"
    );
}
