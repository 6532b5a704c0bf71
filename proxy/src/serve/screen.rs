//! Getting a call's arguments to the gate as the host wrote them. rmcp would round a long integer, keep
//! one of two equal keys, and not answer at all a line with half an emoji in it. So arguments that
//! have no canonical form travel as text, and the gate says what is wrong with them.

use std::io::{self, Cursor};

use futures_util::stream;
use serde::Deserialize;
use serde_json::value::RawValue;
use serde_json::{Map, Value, json};
use stepgate_core::Json;
use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncReadExt, BufReader};
use tokio_util::io::StreamReader;

use super::MAX_MESSAGE_BYTES;

const AS_WRITTEN: &str = "stepgate/as-written";
/// The method that stands for a request of which only the id can be made out.
pub(super) const UNREADABLE: &str = "stepgate/unreadable";

#[derive(Deserialize)]
struct Request<'a> {
    #[serde(borrow)]
    id: &'a RawValue,
    method: String,
    params: Option<&'a RawValue>,
}

#[derive(Deserialize)]
struct Params<'a> {
    #[serde(borrow)]
    arguments: &'a RawValue,
}

/// The canonical text of a call's arguments, or if they have none, what the host wrote.
pub(super) fn arguments(fields: Map<String, Value>) -> String {
    match fields.get(AS_WRITTEN).and_then(Value::as_str) {
        Some(text) => Json::parse(text).map_or_else(|_| text.to_owned(), |json| json.to_string()),
        None => Json::from(Value::Object(fields)).to_string(),
    }
}

/// What to pass on in place of `message`, if it is a call whose arguments must travel as text.
pub(super) fn with_arguments_as_text(message: &[u8]) -> Option<String> {
    rewritten(message, is_readable(message))
}

fn rewritten(message: &[u8], is_readable: bool) -> Option<String> {
    let message = str::from_utf8(message).ok()?;
    let request: Request<'_> = serde_json::from_str(message).ok()?;
    let params = request.params.filter(|_| request.method == "tools/call")?;
    let written = serde_json::from_str::<Params<'_>>(params.get())
        .ok()?
        .arguments
        .get();
    if is_readable && Json::parse(written).is_ok() {
        return None;
    }
    let start = written.as_ptr().addr() - message.as_ptr().addr();
    let (before, after) = (&message[..start], &message[start + written.len()..]);
    Some(format!("{before}{}{after}", json!({AS_WRITTEN: written})))
}

/// A host's lines, such that every request among them is answered.
pub(super) fn lines(
    input: impl AsyncRead + Send + Unpin + 'static,
) -> impl AsyncRead + Send + Unpin {
    let next = |mut input: BufReader<_>| async move {
        // A longer line goes on in pieces, for rmcp to refuse.
        let (mut line, most) = (Vec::new(), MAX_MESSAGE_BYTES as u64 + 1);
        let length = (&mut input).take(most).read_until(b'\n', &mut line).await?;
        io::Result::Ok((length > 0).then(|| (Cursor::new(answerable(line)), input)))
    };
    StreamReader::new(Box::pin(stream::try_unfold(BufReader::new(input), next)))
}

fn answerable(line: Vec<u8>) -> Vec<u8> {
    let was_readable = is_readable(&line);
    let line = match rewritten(&line, was_readable) {
        None if was_readable => return line,
        None => line,
        Some(other) if is_readable(other.as_bytes()) => return other.into(),
        Some(other) => other.into(),
    };
    match serde_json::from_str(&String::from_utf8_lossy(&line)) {
        Ok(Request { id, .. }) => {
            format!("{{\"jsonrpc\":\"2.0\",\"id\":{id},\"method\":\"{UNREADABLE}\"}}\n").into()
        }
        Err(_) => line,
    }
}

fn is_readable(message: &[u8]) -> bool {
    serde_json::from_slice::<Value>(message).is_ok()
}
