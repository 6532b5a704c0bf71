//! Signing in to a server that departs from the usual in the ways that real ones do.

use std::collections::HashMap;
use std::io::{Read, Write};
use std::net::TcpStream;
use std::sync::{Arc, Mutex};

use axum::extract::{Form, Query, State};
use axum::http::{HeaderMap, StatusCode};
use axum::response::{IntoResponse, Redirect, Response};
use axum::routing::{get, post};
use axum::{Json, Router};
use serde_json::{Value, json};
use tokio::runtime::Runtime;
use url::Url;

use super::recorded;
use crate::support::{Host, Project, eventually};

type Fields = HashMap<String, String>;

#[derive(Default)]
struct Seen {
    /// Only the latest pair of tokens is good.
    issued: usize,
    is_revoked: bool,
    calls: usize,
}

type Shared = Arc<Mutex<Seen>>;

/// It redirects `/mcp` to `/mcp/`, wants its client's secret in the form, and gives a token's life as text.
fn serve(runtime: &Runtime, seen: Shared) -> String {
    let listener = runtime
        .block_on(tokio::net::TcpListener::bind("127.0.0.1:0"))
        .unwrap();
    let base = format!("http://{}", listener.local_addr().unwrap());
    let resource = json!({"resource": format!("{base}/mcp/"), "authorization_servers": [base]});
    let issuer = json!({
        "issuer": base,
        "authorization_endpoint": format!("{base}/authorize"),
        "token_endpoint": format!("{base}/token"),
        "registration_endpoint": format!("{base}/register"),
        "code_challenge_methods_supported": ["S256"],
        "token_endpoint_auth_methods_supported": ["client_secret_basic", "client_secret_post"],
    });
    let client = json!({
        "client_id": "client",
        "client_secret": "secret-of-client",
        "redirect_uris": [],
        "token_endpoint_auth_method": "client_secret_post",
    });
    let authorize = async |Query(query): Query<Fields>| {
        Redirect::to(&format!(
            "{}?code=c&state={}",
            query["redirect_uri"], query["state"]
        ))
    };
    let routes = Router::new()
        .route("/.well-known/oauth-protected-resource", get(Json(resource)))
        .route("/.well-known/oauth-authorization-server", get(Json(issuer)))
        .route("/register", post(Json(client)))
        .route("/authorize", get(authorize))
        .route("/token", post(token))
        .route("/mcp", post(Redirect::temporary("/mcp/")))
        .route("/mcp/", post(mcp))
        .with_state(seen);
    runtime.spawn(axum::serve(listener, routes).into_future());
    base
}

async fn token(State(seen): State<Shared>, Form(form): Form<Fields>) -> Response {
    let mut seen = seen.lock().unwrap();
    let is_current =
        |token: &String| *token == format!("secret-refresh-{}", seen.issued) && !seen.is_revoked;
    if !form.contains_key("client_secret") || !form.get("refresh_token").is_none_or(is_current) {
        return (
            StatusCode::BAD_REQUEST,
            Json(json!({"error": "invalid_grant"})),
        )
            .into_response();
    }
    (seen.issued, seen.is_revoked) = (seen.issued + 1, false);
    let tokens = json!({
        "access_token": format!("secret-access-{}", seen.issued),
        "refresh_token": format!("secret-refresh-{}", seen.issued),
        "token_type": "Bearer",
        "expires_in": "3600",
    });
    Json(tokens).into_response()
}

/// Its tool says its token. With `expire`, the first token is found to have expired.
async fn mcp(
    State(seen): State<Shared>,
    headers: HeaderMap,
    Json(request): Json<Value>,
) -> Response {
    let mut seen = seen.lock().unwrap();
    let token = format!("Bearer secret-access-{}", seen.issued);
    let has_expired = seen.issued == 1 && request["params"]["arguments"]["expire"] == true;
    if headers.get("authorization").is_none_or(|it| *it != token) || seen.is_revoked || has_expired
    {
        let origin = headers["host"].to_str().unwrap();
        let challenge = format!(
            r#"Bearer resource_metadata="http://{origin}/.well-known/oauth-protected-resource""#
        );
        return (StatusCode::UNAUTHORIZED, [("www-authenticate", challenge)]).into_response();
    }
    let own = json!({"name": "guarded", "version": "1"});
    let result = match request["method"].as_str().unwrap() {
        "initialize" => {
            json!({"protocolVersion": "2025-06-18", "capabilities": {}, "serverInfo": own, "instructions": token})
        }
        "tools/list" => {
            json!({"tools": [{"name": "write", "description": token, "inputSchema": {}}]})
        }
        "tools/call" => {
            seen.calls += 1;
            json!({"content": [{"type": "text", "text": format!("did with {token}")}]})
        }
        "server/discover" => return StatusCode::BAD_REQUEST.into_response(),
        _ => return StatusCode::ACCEPTED.into_response(),
    };
    Json(json!({"jsonrpc": "2.0", "id": request["id"], "result": result})).into_response()
}

/// Where a GET of `url` is redirected to, if it is.
fn visit(url: &Url) -> Option<Url> {
    let mut stream = TcpStream::connect(url.authority()).unwrap();
    let target = &url[url::Position::BeforePath..];
    write!(stream, "GET {target} HTTP/1.0\r\n\r\n").unwrap();
    let mut answer = String::new();
    stream.read_to_string(&mut answer).unwrap();
    answer
        .lines()
        .find_map(|line| line.strip_prefix("location: ")?.parse().ok())
}

fn log_in(project: &Project) {
    let login = project.spawn("mcp login s --no-browser");
    let page = eventually(|| {
        let said = login.stderr();
        said.split_inclusive('\n').find_map(|line| {
            line.strip_suffix('\n')?
                .parse::<Url>()
                .ok()
                .filter(Url::has_host)
        })
    });
    let callback = visit(&page).unwrap();
    let mut forged = callback.clone();
    forged.set_query(Some("code=c&state=another"));
    visit(&forged);
    visit(&callback);
    login.finish().exits(0).prints("Signed in to s");
}

#[test]
fn a_login_is_renewed_in_a_call_and_asked_for_again_once_revoked_and_no_token_is_shown() {
    let (runtime, seen) = (Runtime::new().unwrap(), Shared::default());
    let base = serve(&runtime, seen.clone());
    let project = Project::empty();
    let entry = "tools.write.effect = 'local_mutation'";
    project.write(
        "stepgate.toml",
        format!("[mcp.s]\nurl = '{base}/mcp'\n{entry}"),
    );
    log_in(&project);
    project.run("mcp pin").exits(0);

    let mut host = Host::of(&project);
    let said = host.expect("s_write", &json!({"expire": true}), "did with Bearer");
    let counts = || {
        let seen = seen.lock().unwrap();
        (seen.issued, seen.calls)
    };
    assert_eq!(counts(), (2, 1));
    let record = json!(recorded(&project, "s_write")).to_string();
    for text in [said, record, project.read("stepgate.lock")] {
        assert!(!text.contains("secret-"), "{text}");
    }

    seen.lock().unwrap().is_revoked = true;
    let refused = host.call("s_write", &json!({})).to_string();
    assert!(
        refused.contains("revoked: run `stepgate mcp login s`"),
        "{refused}"
    );
    log_in(&project);
    host.expect("s_write", &json!({}), "did");
    assert_eq!(counts(), (3, 2));

    project.edit("stepgate.toml", "/mcp'", "/mcp/?other'");
    project.run("mcp pin").exits(1).tells("wants a login");
}
