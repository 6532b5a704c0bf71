//! Telling Stepgate's faults from what a model or a server cannot do.
//!
//! A check that fails is asked again with a request that is written here by hand, and so shares no code with Stepgate.
//! If that works, the fault is Stepgate's.

use std::io::{Read, Write};
use std::net::TcpStream;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};

use super::finding::{Culprit, Outcome};

const NON_ASCII: &str = "Grüße aus Zürich, 東京 🚀";
const CAP: u64 = 256;

/// One of the suite's live checks.
struct Question {
    prompt: String,
    /// The schema of the reply, or else that of the arguments of a tool.
    schema: Value,
    is_for_a_tool: bool,
    /// Judges the reply's text, read as JSON, and its list of calls.
    is_answered: fn(&Value, &Value) -> bool,
}

impl Question {
    fn of(check: &str) -> Option<Self> {
        let object = |fields: Value| {
            let names = Value::from_iter(
                fields
                    .as_object()
                    .into_iter()
                    .flatten()
                    .map(|(name, _)| name.as_str()),
            );
            json!({"type": "object", "properties": fields, "required": names, "additionalProperties": false})
        };
        Some(match check {
            "structured_output.schema" => Self {
                prompt: "Extract the facts: Maria is 34 and lives in Lisbon.".to_owned(),
                schema: object(
                    json!({"name": {"type": "string"}, "years": {"type": "integer"}, "town": {"type": "string", "enum": ["Lisbon", "Porto"]}}),
                ),
                is_for_a_tool: false,
                is_answered: |reply, _| {
                    reply["name"].is_string()
                        && reply["years"].is_u64()
                        && reply["town"].is_string()
                },
            },
            "structured_output.non_ascii" => Self {
                prompt: format!("Copy this text exactly: {NON_ASCII}"),
                schema: object(json!({"copy": {"type": "string"}})),
                is_for_a_tool: false,
                is_answered: |reply, _| reply["copy"] == NON_ASCII,
            },
            "tool_calls.several" => Self {
                prompt: "Look up the orders A17 and B42, both at once.".to_owned(),
                schema: object(
                    json!({"order_id": {"type": "string", "description": "The id of one order"}}),
                ),
                is_for_a_tool: true,
                is_answered: |_, calls| calls.to_string().matches("\"look_up_order\"").count() > 1,
            },
            _ => return None,
        })
    }

    /// The path and the body of its request, and where the reply has its text and its calls.
    fn in_protocol(&self, provider: &str, model: &str) -> (&'static str, Value, [&'static str; 2]) {
        let (name, about, schema) = ("look_up_order", "Look up an order by its id.", &self.schema);
        let function = json!({"type": "function", "function": {"name": name, "description": about, "parameters": schema}});
        let messages = json!([{"role": "user", "content": self.prompt}]);
        let (path, mut body, tool, (field, format), places) = match provider {
            "ollama" => (
                "/api/chat",
                json!({"messages": messages, "options": {"temperature": 0, "num_predict": CAP}}),
                function,
                ("format", schema.clone()),
                ["/message/content", "/message/tool_calls"],
            ),
            "openai" => (
                "/v1/chat/completions",
                json!({"messages": messages, "temperature": 0, "max_tokens": CAP}),
                function,
                (
                    "response_format",
                    json!({"type": "json_schema", "json_schema": {"name": "reply", "schema": schema}}),
                ),
                [
                    "/choices/0/message/content",
                    "/choices/0/message/tool_calls",
                ],
            ),
            "openai-responses" => (
                "/v1/responses",
                json!({"input": messages, "temperature": 0, "max_output_tokens": CAP}),
                json!({"type": "function", "name": name, "description": about, "parameters": schema}),
                (
                    "text",
                    json!({"format": {"type": "json_schema", "name": "reply", "schema": schema}}),
                ),
                ["/output/LAST/content/0/text", "/output"],
            ),
            _ => (
                "/v1/messages",
                json!({"messages": messages, "temperature": 0, "max_tokens": CAP}),
                json!({"name": name, "description": about, "input_schema": schema}),
                (
                    "output_config",
                    json!({"format": {"type": "json_schema", "schema": schema}}),
                ),
                ["/content/LAST/text", "/content"],
            ),
        };
        (body["model"], body["stream"]) = (model.into(), false.into());
        if self.is_for_a_tool {
            body["tools"] = json!([tool]);
        } else {
            body[field] = format;
        }
        (path, body, places)
    }

    fn works(&self, url: &str, provider: &str, model: &str) -> Result<bool> {
        let (path, body, [text, calls]) = self.in_protocol(provider, model);
        let reply = post(url, path, &body)?;
        // A model's reasoning comes before its text.
        let last = reply
            .pointer(calls)
            .and_then(Value::as_array)
            .map_or(0, |all| all.len().saturating_sub(1));
        let text = reply
            .pointer(&text.replace("LAST", &last.to_string()))
            .and_then(Value::as_str);
        let text = text
            .and_then(|text| serde_json::from_str(text).ok())
            .unwrap_or_default();
        Ok((self.is_answered)(
            &text,
            reply.pointer(calls).unwrap_or(&Value::Null),
        ))
    }
}

/// Turns the failure of `check` into [`Outcome::Beyond`] if it also happens without Stepgate.
pub(super) fn attribute(
    outcome: &mut Outcome,
    check: &str,
    (url, provider, model): (&str, &str, &str),
) {
    let (Outcome::Failed { detail }, Some(question)) = (&mut *outcome, Question::of(check)) else {
        return;
    };
    let culprit = || {
        ensure!(
            !question.works(url, provider, model)?,
            "a request written by hand works"
        );
        let can_model = provider != "ollama" && question.works(url, "ollama", model)?;
        Ok(if can_model {
            Culprit::Server
        } else {
            Culprit::Model
        })
    };
    match culprit() {
        Ok(culprit) => {
            *outcome = Outcome::Beyond {
                culprit,
                detail: format!("{detail}; a request written by hand fails too"),
            }
        }
        Err(why) => *detail = format!("{detail}; {why:#}"),
    }
}

fn post(url: &str, path: &str, body: &Value) -> Result<Value> {
    let host = url
        .strip_prefix("http://")
        .context("a request by hand needs plain HTTP")?;
    let (mut server, body) = (TcpStream::connect(host)?, body.to_string());
    server.set_read_timeout(Some(Duration::from_secs(300)))?;
    let head = format!(
        "Host: {host}\r\nContent-Type: application/json\r\nContent-Length: {}",
        body.len()
    );
    server.write_all(format!("POST {path} HTTP/1.0\r\n{head}\r\n\r\n{body}").as_bytes())?;
    let mut answer = String::new();
    server.read_to_string(&mut answer)?;
    let (head, body) = answer.split_once("\r\n\r\n").unwrap_or_default();
    ensure!(
        head.split(' ').nth(1) == Some("200"),
        "a request written by hand was refused: {body}"
    );
    Ok(serde_json::from_str(body)?)
}

#[cfg(test)]
mod tests {
    use std::net::TcpListener;

    use super::*;

    /// What becomes of a failure at Anthropic's endpoint, if the server gives these answers in turn.
    fn attributed(answers: Vec<(u16, Value)>) -> Outcome {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let server = std::thread::spawn(move || {
            for (status, body) in answers {
                let mut client = listener.accept().unwrap().0;
                write!(client, "HTTP/1.0 {status} \r\n\r\n{body}").unwrap();
                client.shutdown(std::net::Shutdown::Write).unwrap();
                client.read_to_end(&mut Vec::new()).unwrap();
            }
        });
        let mut outcome = Outcome::Failed {
            detail: "no".to_owned(),
        };
        attribute(
            &mut outcome,
            "structured_output.non_ascii",
            (&url, "anthropic", "small"),
        );
        server.join().unwrap();
        outcome
    }

    #[test]
    fn a_failure_is_stepgates_unless_it_is_seen_to_happen_without_it() {
        let copy = json!({"copy": NON_ASCII}).to_string();
        let said = |text: &str| {
            (
                200,
                json!({"content": [{"text": text}], "message": {"content": text}}),
            )
        };
        for (answers, expected) in [
            (vec![said(&copy)], None),
            (vec![(500, json!({}))], None),
            (vec![said("Hi."), said(&copy)], Some(Culprit::Server)),
            (vec![said("Hi."), said("Hi.")], Some(Culprit::Model)),
        ] {
            let found = match attributed(answers) {
                Outcome::Beyond { culprit, .. } => Some(culprit),
                _ => None,
            };
            assert_eq!(found, expected);
        }
    }
}
