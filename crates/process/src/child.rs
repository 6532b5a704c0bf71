//! A running process group that does not outlive its handle.

use std::io;
use std::process::{ExitStatus, Stdio};
use std::time::Duration;

use rustix::process::{Pid, Signal, WaitId, WaitIdOptions, kill_process_group, waitid};
use tokio::process::{ChildStderr, ChildStdin, ChildStdout, Command};
use tokio::signal::unix::{SignalKind, signal};

use crate::tether::Tether;

/// A started [`Program`](crate::Program), leading a process group of its own.
///
/// Whatever is left of the group is killed when the leader has been [waited for](Self::wait) or
/// this is dropped, and when this process ends, even by `SIGKILL`. The last costs a second, idle
/// process. A process that is meant to stay must leave the group, as `setsid` does. Being in its
/// own group, the program does not get the terminal's Ctrl-C.
///
/// Either give it all its input with [`finish`](Self::finish) or
/// [`finish_within`](Self::finish_within), or take the pipes and converse.
#[derive(Debug)]
pub struct Child {
    /// The program's standard input. Dropping it closes it.
    pub stdin: Option<ChildStdin>,
    /// Its standard output.
    pub stdout: Option<ChildStdout>,
    /// Its standard error. The program blocks if this fills up unread.
    pub stderr: Option<ChildStderr>,
    leader: tokio::process::Child,
    tether: Option<Tether>,
}

impl Child {
    pub(crate) fn spawn(mut command: Command) -> io::Result<Self> {
        // First, so that a program which could not be watched never starts.
        let tether = Tether::start()?;
        let mut leader = command
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .process_group(0)
            .kill_on_drop(true)
            .spawn()?;
        let mut child = Self {
            stdin: leader.stdin.take(),
            stdout: leader.stdout.take(),
            stderr: leader.stderr.take(),
            leader,
            tether,
        };
        if let Some((group, tether)) = child.id().zip(child.tether.as_mut()) {
            // This fails only if somebody has killed the watcher. The program has begun by now, and
            // an error would say that it had not.
            let _ = tether.watch_group(group);
        }
        Ok(child)
    }

    /// Has the group killed at once if this process dies, which is how every child starts.
    pub fn tether(&mut self) -> io::Result<()> {
        self.tether_with_grace(Duration::ZERO)
    }

    /// If this process dies, the group first gets `SIGTERM` and then `grace`, rounded up to seconds.
    /// That is for a program that has children in other groups to stop.
    pub fn tether_with_grace(&mut self, grace: Duration) -> io::Result<()> {
        self.tether.as_mut().map_or(Ok(()), |it| it.allow(grace))
    }

    /// Waits for the leader to end, then kills the rest of its group. It is cancel-safe.
    pub async fn wait(&mut self) -> io::Result<ExitStatus> {
        self.exited().await?;
        self.kill();
        // Before the leader is reaped, after which its id can be another's.
        self.tether = None;
        self.leader.wait().await
    }

    /// Sends `SIGKILL` to the whole group.
    pub fn kill(&self) {
        self.signal(Signal::KILL);
    }

    /// Sends `SIGTERM` to the whole group.
    pub fn terminate(&self) {
        self.signal(Signal::TERM);
    }

    fn signal(&self, signal: Signal) {
        if let Some(group) = self.id() {
            // This fails only when nothing is left that we may signal.
            let _ = kill_process_group(group, signal);
        }
    }

    /// Waits for the leader to end without reaping it. Until it is reaped its id cannot be given
    /// to another process, so signalling the group can never hit a stranger.
    pub async fn exited(&self) -> io::Result<()> {
        let Some(leader) = self.id() else {
            return Ok(());
        };
        let mut child_signals = signal(SignalKind::child())?;
        let peek = WaitIdOptions::EXITED | WaitIdOptions::NOHANG | WaitIdOptions::NOWAIT;
        while waitid(WaitId::Pid(leader), peek)?.is_none() {
            (child_signals.recv().await).ok_or_else(|| io::Error::other("the runtime stopped"))?;
        }
        Ok(())
    }

    /// The id of the leader and its group, until the leader is reaped.
    fn id(&self) -> Option<Pid> {
        Pid::from_raw(self.leader.id()?.try_into().ok()?)
    }
}

impl Drop for Child {
    fn drop(&mut self) {
        self.kill();
    }
}
