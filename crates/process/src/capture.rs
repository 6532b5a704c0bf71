//! Running a child to its end, in bounded memory.

use std::io;
use std::pin::pin;
use std::process::ExitStatus;
use std::time::Duration;

use tokio::io::{AsyncRead, AsyncReadExt, AsyncWriteExt};
use tokio::process::ChildStdin;
use tokio::time::timeout;

use crate::Child;

const STDERR_TAIL_BYTES: usize = 4096;

/// How long the pipes are still read once the leader has ended. A filter such as `tee` needs a
/// moment to pass on the last of the output, while a daemon would hold them open for ever.
const LINGER: Duration = Duration::from_millis(500);

/// How a program ended, and what it wrote.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Finished {
    /// The leader's exit code or signal.
    pub status: ExitStatus,
    /// The beginning of its standard output.
    pub stdout: Excerpt,
    /// The last 4 KiB of its standard error.
    pub stderr: Excerpt,
}

/// The part of a stream that was kept. A cut may fall inside a character.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Excerpt {
    bytes: Vec<u8>,
    dropped: u64,
}

impl Excerpt {
    /// What was kept.
    pub fn bytes(&self) -> &[u8] {
        &self.bytes
    }

    /// What was kept, without copying.
    pub fn into_bytes(self) -> Vec<u8> {
        self.bytes
    }

    /// How many bytes were read and not kept.
    pub fn dropped(&self) -> u64 {
        self.dropped
    }

    fn keep_first(&mut self, max: usize, chunk: &[u8]) {
        let (kept, rest) = chunk.split_at(chunk.len().min(max - self.bytes.len()));
        self.bytes.extend_from_slice(kept);
        self.dropped += rest.len() as u64;
    }

    fn keep_last(&mut self, max: usize, chunk: &[u8]) {
        self.bytes.extend_from_slice(chunk);
        let excess = self.bytes.len().saturating_sub(max);
        self.bytes.drain(..excess);
        self.dropped += excess as u64;
    }
}

impl Child {
    /// Gives the program `input` and waits for it to end, keeping at most `max_stdout_bytes`.
    ///
    /// Output past the cap is read and dropped, so the cap never changes what the program does.
    /// Dropping the future kills the group.
    pub async fn finish(mut self, input: &[u8], max_stdout_bytes: usize) -> io::Result<Finished> {
        let (mut stdout, mut stderr) = (Excerpt::default(), Excerpt::default());
        let pipes = (self.stdin.take(), self.stdout.take(), self.stderr.take());
        {
            let mut exchange = pin!(async {
                tokio::try_join!(
                    feed(pipes.0, input),
                    drain(pipes.1, |chunk| stdout.keep_first(max_stdout_bytes, chunk)),
                    drain(pipes.2, |chunk| stderr.keep_last(STDERR_TAIL_BYTES, chunk)),
                )
                .map(drop)
            });
            tokio::select! {
                exchanged = &mut exchange => exchanged?,
                exited = self.exited() => {
                    exited?;
                    timeout(LINGER, exchange).await.unwrap_or(Ok(()))?;
                }
            }
        }
        Ok(Finished {
            status: self.wait().await?,
            stdout,
            stderr,
        })
    }
}

async fn feed(pipe: Option<ChildStdin>, input: &[u8]) -> io::Result<()> {
    let Some(mut pipe) = pipe else {
        return Ok(());
    };
    match pipe.write_all(input).await {
        // A program is free to ignore its input.
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
        written => written,
    }
}

async fn drain(
    pipe: Option<impl AsyncRead + Unpin>,
    mut keep: impl FnMut(&[u8]),
) -> io::Result<()> {
    let Some(mut pipe) = pipe else {
        return Ok(());
    };
    let mut chunk = Vec::with_capacity(64 << 10);
    while pipe.read_buf(&mut chunk).await? > 0 {
        keep(&chunk);
        chunk.clear();
    }
    Ok(())
}
