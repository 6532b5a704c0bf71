//! A server as a child process.

use std::collections::VecDeque;
use std::io;
use std::sync::Arc;
use std::time::Duration;

use rmcp::RoleClient;
use rmcp::model::{ClientJsonRpcMessage, ServerJsonRpcMessage};
use rmcp::transport::Transport;
use stepgate_process::Program;
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::process::{ChildStderr, ChildStdin, ChildStdout};
use tokio::sync::{Mutex, oneshot, watch};
use tokio::time::timeout;

use super::message;
use crate::wire::MAX_MESSAGE_BYTES;

/// How long a server has to end once its stdin is closed, and again once it has been sent `SIGTERM`.
const GRACE: Duration = Duration::from_secs(2);
const STDERR_TAIL_BYTES: usize = 2000;

pub(crate) struct Stdio {
    stdin: Arc<Mutex<Option<ChildStdin>>>,
    stdout: BufReader<ChildStdout>,
    /// The part of a line that has come, which a dropped `receive` must not lose.
    line: Vec<u8>,
    /// Dropping this starts the server's grace period, after which it is made to end.
    _keep_alive: oneshot::Sender<()>,
}

/// What is known of the process apart from its messages.
#[derive(Clone)]
pub(crate) struct Process {
    stderr: Arc<parking_lot::Mutex<VecDeque<u8>>>,
    /// Closed once the whole group is gone.
    alive: watch::Receiver<()>,
}

pub(crate) fn spawn(program: &Program) -> io::Result<(Stdio, Process)> {
    let mut child = program.spawn()?;
    child.tether_with_grace(GRACE)?;
    let (Some(stdin), Some(stdout), Some(stderr)) =
        (child.stdin.take(), child.stdout.take(), child.stderr.take())
    else {
        return Err(io::Error::other("it has no pipes"));
    };
    let ((keep_alive, released), (living, alive)) = (oneshot::channel(), watch::channel(()));
    let process = Process {
        stderr: Arc::default(),
        alive,
    };
    let mut draining = tokio::spawn(process.clone().drain(stderr));
    tokio::spawn(async move {
        tokio::select! {
            _ = child.exited() => {}
            _ = released => drop(timeout(GRACE, child.exited()).await),
        }
        child.terminate();
        // A launcher such as `npx` may end before the server that it started, which shares its stderr.
        let _ = timeout(GRACE, async { tokio::join!(child.exited(), &mut draining) }).await;
        child.kill();
        let _ = timeout(GRACE, child.wait()).await;
        drop(living);
    });
    let transport = Stdio {
        stdin: Arc::new(Mutex::new(Some(stdin))),
        stdout: BufReader::new(stdout),
        line: Vec::new(),
        _keep_alive: keep_alive,
    };
    Ok((transport, process))
}

impl Process {
    pub(crate) async fn ended(mut self) -> String {
        let _ = self.alive.changed().await;
        let mut tail = self.stderr.lock();
        let is_cut = tail.len() == STDERR_TAIL_BYTES;
        let text = String::from_utf8_lossy(tail.make_contiguous());
        // Drop a partial first word, which may be the end of a credential.
        let whole = text.trim_start_matches(|it: char| is_cut && !it.is_whitespace());
        whole.trim().to_owned()
    }

    /// A server blocks once its stderr is full, so that is always read. Only its end is kept.
    async fn drain(self, mut stderr: ChildStderr) {
        let mut chunk = vec![0; 16 << 10];
        while let Ok(length @ 1..) = stderr.read(&mut chunk).await {
            let mut tail = self.stderr.lock();
            tail.extend(&chunk[length.saturating_sub(STDERR_TAIL_BYTES)..length]);
            let excess = tail.len().saturating_sub(STDERR_TAIL_BYTES);
            tail.drain(..excess);
        }
    }
}

impl Transport<RoleClient> for Stdio {
    type Error = io::Error;

    fn send(
        &mut self,
        message: ClientJsonRpcMessage,
    ) -> impl Future<Output = io::Result<()>> + Send + 'static {
        let stdin = self.stdin.clone();
        async move {
            let mut line = message::encode(&message)?.into_bytes();
            line.reserve_exact(1);
            line.push(b'\n');
            let mut stdin = stdin.lock().await;
            let stdin = stdin.as_mut().ok_or(io::ErrorKind::BrokenPipe)?;
            stdin.write_all(&line).await
        }
    }

    /// Passes over whatever else the server prints. A line past the limit ends the connection.
    async fn receive(&mut self) -> Option<ServerJsonRpcMessage> {
        loop {
            let room = (MAX_MESSAGE_BYTES + 1).saturating_sub(self.line.len());
            let mut stdout = (&mut self.stdout).take(room as u64);
            stdout.read_until(b'\n', &mut self.line).await.ok()?;
            if !self.line.ends_with(b"\n") {
                return None;
            }
            let line = std::mem::take(&mut self.line);
            if let Some(message) = message::find(&String::from_utf8_lossy(&line)) {
                return Some(message);
            }
        }
    }

    async fn close(&mut self) -> io::Result<()> {
        // A write that is stuck holds the lock. The end of the grace then kills the server.
        if let Ok(mut stdin) = self.stdin.try_lock() {
            *stdin = None;
        }
        Ok(())
    }
}
