//! A running process group that does not outlive its handle.

use std::io;
use std::process::{ExitStatus, Stdio};
use std::time::Duration;

use rustix::process::{Pid, Signal, WaitId, WaitIdOptions, kill_process_group, waitid};
use tokio::process::{ChildStderr, ChildStdin, ChildStdout, Command};
use tokio::signal::unix::{SignalKind, signal};

/// A started [`Program`](crate::Program), leading a process group of its own.
///
/// Whatever is left of the group is killed when the leader has been [waited for](Self::wait) or
/// this is dropped. A process that is meant to stay must leave the group, as `setsid` does. Being
/// in its own group, the program does not get the terminal's Ctrl-C.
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
    tether: Option<tokio::process::Child>,
}

impl Child {
    pub(crate) fn spawn(mut command: Command) -> io::Result<Self> {
        let mut leader = command
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .process_group(0)
            .kill_on_drop(true)
            .spawn()?;
        Ok(Self {
            stdin: leader.stdin.take(),
            stdout: leader.stdout.take(),
            stderr: leader.stderr.take(),
            leader,
            tether: None,
        })
    }

    /// Has the group killed even if this process is killed outright. That costs a second, idle
    /// process in the group, which waits for a pipe that only this process holds open.
    pub fn tether(&mut self) -> io::Result<()> {
        self.watch("")
    }

    /// As [`tether`](Self::tether), but the group first gets `SIGTERM` and then `grace`, rounded up
    /// to seconds. That is for a program that has children in other groups to stop.
    pub fn tether_with_grace(&mut self, grace: Duration) -> io::Result<()> {
        let seconds = grace.as_millis().div_ceil(1000);
        self.watch(&format!("kill -s TERM 0; sleep {seconds};"))
    }

    fn watch(&mut self, warning: &str) -> io::Result<()> {
        let group = self.id().ok_or_else(|| io::Error::other("it has ended"))?;
        // It must outlast a TERM to the group, which the program may ignore.
        let script = format!("trap '' TERM; read -r _; {warning} kill -s KILL 0");
        let mut watcher = Command::new("/bin/sh");
        watcher.args(["-c", &script]).env_clear();
        watcher
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .stderr(Stdio::null());
        self.tether = Some(watcher.process_group(group.as_raw_pid()).spawn()?);
        Ok(())
    }

    /// Waits for the leader to end, then kills the rest of its group. It is cancel-safe.
    pub async fn wait(&mut self) -> io::Result<ExitStatus> {
        self.exited().await?;
        self.kill();
        self.leader.wait().await
    }

    /// Sends `SIGKILL` to the whole group.
    pub fn kill(&self) {
        self.signal(Signal::KILL);
    }

    /// Sends `SIGTERM` to the whole group.
    pub(crate) fn terminate(&self) {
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
    pub(crate) async fn exited(&self) -> io::Result<()> {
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
