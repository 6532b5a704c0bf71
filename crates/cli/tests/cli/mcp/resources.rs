//! Reading resources and prompts through the proxy.

use serde_json::json;

use super::{NO_HOLD, decide, make_remote, proxied, recorded};
use crate::support::Host;

#[test]
fn a_resource_or_a_prompt_meets_the_policy_and_is_recorded() {
    let (_upstream, project) = proxied(NO_HOLD);
    let passing = "[mcp.s]\nresources = true\nprompts = true";
    project.edit("stepgate.toml", "[mcp.s]", passing);
    project.append(
        "[[policy.rule]]\nname = 'private'\ntool = 's__resource'\nwhen = \"args.uri.endsWith('/private')\"\noutcome = 'deny'\n\
         [[policy.rule]]\nname = 'prompts'\ntool = 's__prompt'\noutcome = 'require_approval'",
    );
    let mut host = Host::of(&project);
    let mut read = |uri| host.request("resources/read", json!({"uri": uri}));
    assert_eq!(read("note://a")["result"]["contents"][0]["text"], "a note");
    assert!(
        read("note://private")["error"]["message"]
            .to_string()
            .contains("DENIED")
    );
    let calls = recorded(&project, "s__resource");
    let seen = calls
        .iter()
        .map(|call| json!([call["args"]["uri"], call["status"]]));
    let expected = [
        json!(["note://a", "succeeded"]),
        json!(["note://private", "denied"]),
    ];
    assert_eq!(Vec::from_iter(seen), expected);
    assert_eq!(calls[0]["result"], "a note");

    let greet = json!({"name": "greet", "arguments": {"who": "you"}});
    let asked = host.request("prompts/get", greet.clone());
    assert!(
        asked["error"]["message"]
            .to_string()
            .contains("PENDING_APPROVAL")
    );
    decide(&project, "approve");
    let prompt = host.request("prompts/get", greet);
    assert_eq!(prompt["result"]["messages"][0]["content"]["text"], "you");
    host.expect("s__resource", &json!({"uri": "note://a"}), "INVALID");
    project.run("verify").exits(0);
}

#[test]
fn a_link_in_a_result_can_be_followed_and_is_kept_whole_for_a_duplicate() {
    let (_upstream, project) = proxied("");
    make_remote(&project);
    let link =
        json!({"type": "resource_link", "uri": "note://b", "name": "b", "mimeType": "text/plain"});
    let args = json!({"result": {"content": [link]}});
    let mut host = Host::of(&project);
    let read = |host: &mut Host, uri| host.request("resources/read", json!({"uri": uri}));
    assert!(read(&mut host, "note://b")["error"].is_object());

    assert_eq!(host.call("s_write", &args)["content"], json!([link]));
    assert_eq!(
        read(&mut host, "note://b")["result"]["contents"][0]["text"],
        "a note"
    );
    assert!(read(&mut host, "note://a")["error"].is_object());
    assert_eq!(host.call("s_write", &args)["content"][1], link);
}
