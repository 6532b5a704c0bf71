//! One host on a pair of streams, with a message on each line. Every request is answered.

use std::io;
use std::sync::Arc;

use rmcp::RoleServer;
use rmcp::model::{ClientJsonRpcMessage, ErrorData, GetExtensions, ServerJsonRpcMessage};
use rmcp::transport::Transport;
use serde_json::json;
use stepgate_mcp::wire::MAX_MESSAGE_BYTES;
use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, BufReader};
use tokio::sync::Mutex;
use tokio::task::JoinHandle;

use super::screen::{Outline, checked, screen, text_of};
use super::{too_long, whole};
use crate::Proxy;

/// A transport for an MCP server of your own, with a message on each line. It answers a request that
/// is malformed or too long with an error, where rmcp's leaves the client waiting.
pub fn answering_transport(
    input: impl AsyncRead + Send + Unpin + 'static,
    output: impl AsyncWrite + Send + Unpin + 'static,
) -> impl Transport<RoleServer, Error = io::Error> + 'static {
    Lines::new(None, input, output)
}

/// A line-based transport. Partial input is kept in its fields, so that `receive` is cancel safe.
pub(super) struct Lines<R, W> {
    /// The proxy that it serves, if it serves one.
    proxy: Option<Proxy>,
    input: BufReader<R>,
    output: Arc<Mutex<W>>,
    line: Vec<u8>,
    /// What is known of a line that has passed the limit.
    overlong: Option<Outline>,
    refusing: Option<JoinHandle<io::Result<()>>>,
}

impl<R, W> Lines<R, W>
where
    R: AsyncRead + Send + Unpin,
    W: AsyncWrite + Send + Unpin + 'static,
{
    pub(super) fn new(proxy: Option<Proxy>, input: R, output: W) -> Self {
        Self {
            proxy,
            input: BufReader::new(input),
            output: Arc::new(Mutex::new(output)),
            line: Vec::new(),
            overlong: None,
            refusing: None,
        }
    }

    /// The next line, or the outline of one that is too long. There is none once the input has ended.
    async fn next_line(&mut self) -> Option<Result<Vec<u8>, Outline>> {
        loop {
            let room = (MAX_MESSAGE_BYTES + 1).saturating_sub(self.line.len());
            let mut input = (&mut self.input).take(room as u64);
            input.read_until(b'\n', &mut self.line).await.ok()?;
            let line = std::mem::take(&mut self.line);
            let has_ended = line.ends_with(b"\n");
            match self.overlong.take() {
                None if has_ended => return Some(Ok(line)),
                _ if !has_ended && line.len() <= MAX_MESSAGE_BYTES => return None,
                outline => {
                    let mut outline = outline.unwrap_or_default();
                    outline.extend(&line);
                    if has_ended {
                        return Some(Err(outline));
                    }
                    self.overlong = Some(outline);
                }
            }
        }
    }

    async fn next_message(&mut self) -> Option<ClientJsonRpcMessage> {
        loop {
            if let Some(refusing) = &mut self.refusing {
                let _ = refusing.await;
                self.refusing = None;
            }
            let refusal = match self.next_line().await? {
                Ok(line) if line.trim_ascii().is_empty() => None,
                Ok(line) => match self.read(&line) {
                    Ok(message) => return Some(message),
                    Err(error) => Outline::of(&line).refusal(&error),
                },
                Err(outline) => outline.refusal(&too_long()),
            };
            self.refusing = refusal.map(|line| tokio::spawn(write(self.output.clone(), line)));
        }
    }

    /// A proxy is given a call's arguments as they were written.
    fn read(&self, line: &[u8]) -> Result<ClientJsonRpcMessage, ErrorData> {
        let (text, arguments) = match self.proxy {
            Some(_) => screen(line, |_, _| json!({}))?,
            None => (checked(text_of(line)?)?.to_owned(), None),
        };
        let mut message = serde_json::from_str(&text).map_err(|_| {
            ErrorData::invalid_request("this is not a single valid MCP request", None)
        })?;
        if let (ClientJsonRpcMessage::Request(sent), Some(arguments)) = (&mut message, arguments) {
            sent.request.extensions_mut().insert(arguments);
        }
        Ok(message)
    }
}

async fn write(output: Arc<Mutex<impl AsyncWrite + Unpin>>, mut line: String) -> io::Result<()> {
    line.reserve_exact(1);
    line.push('\n');
    let mut output = output.lock().await;
    output.write_all(line.as_bytes()).await?;
    output.flush().await
}

impl<R, W> Transport<RoleServer> for Lines<R, W>
where
    R: AsyncRead + Send + Unpin,
    W: AsyncWrite + Send + Unpin + 'static,
{
    type Error = io::Error;

    fn send(
        &mut self,
        message: ServerJsonRpcMessage,
    ) -> impl Future<Output = io::Result<()>> + Send + 'static {
        let (output, text) = (self.output.clone(), serde_json::to_string(&message));
        drop(message);
        let line = text.map(|text| whole::unwrapped(&text).unwrap_or(text));
        async move { write(output, line?).await }
    }

    /// A host that has closed its end may still be reading, so the calls in flight are waited for.
    async fn receive(&mut self) -> Option<ClientJsonRpcMessage> {
        let message = self.next_message().await;
        if let (None, Some(proxy)) = (&message, &self.proxy) {
            proxy.stop();
            proxy.shared.in_flight.wait().await;
        }
        message
    }

    async fn close(&mut self) -> io::Result<()> {
        Ok(())
    }
}
