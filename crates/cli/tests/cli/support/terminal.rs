//! A process on a pseudo-terminal, and the person in front of it.

use std::io::{Read, Write};
use std::process::{Child, Command};
use std::sync::Arc;
use std::sync::mpsc::{Receiver, channel};

use pty_process::blocking::{self, Pty};
use rustix::process::{Pid, Signal, kill_process};

use super::{PATIENCE, eventually};

pub(crate) struct Terminal {
    child: Child,
    pty: Arc<Pty>,
    output: Receiver<Vec<u8>>,
    written: Vec<u8>,
    /// How much of the text earlier expectations have passed.
    seen: usize,
}

impl Terminal {
    pub(crate) fn open(command: &Command) -> Self {
        Self::with_typed_ahead(command, "")
    }

    /// Types `keys` before the process exists.
    pub(crate) fn with_typed_ahead(command: &Command, keys: &str) -> Self {
        let (pty, device) = blocking::open().unwrap();
        pty.resize(pty_process::Size::new(40, 120)).unwrap();
        (&pty).write_all(keys.as_bytes()).unwrap();
        let child = blocking::Command::new(command.get_program())
            .args(command.get_args())
            .current_dir(command.get_current_dir().unwrap())
            .env_clear()
            .env("TERM", "xterm")
            .envs(
                command
                    .get_envs()
                    .map(|(name, value)| (name, value.unwrap())),
            )
            .spawn(device)
            .unwrap();

        let pty = Arc::new(pty);
        let screen = pty.clone();
        let (sender, output) = channel();
        std::thread::spawn(move || {
            let mut buffer = [0; 4096];
            while let Ok(count @ 1..) = (&*screen).read(&mut buffer) {
                let _ = sender.send(buffer[..count].to_vec());
            }
        });
        Self {
            child,
            pty,
            output,
            written: Vec::new(),
            seen: 0,
        }
    }

    /// Waits for `wanted`, after whatever was last expected.
    #[track_caller]
    pub(crate) fn expect(&mut self, wanted: &str) -> &mut Self {
        loop {
            let text = anstream::adapter::strip_bytes(&self.written).into_vec();
            let text = String::from_utf8_lossy(&text);
            if let Some(at) = text[self.seen..].find(wanted) {
                self.seen += at + wanted.len();
                return self;
            }
            match self.output.recv_timeout(PATIENCE) {
                Ok(more) => self.written.extend(more),
                Err(_) => panic!("no {wanted:?} after byte {} of\n{text}", self.seen),
            }
        }
    }

    pub(crate) fn press(&mut self, keys: &str) -> &mut Self {
        (&*self.pty).write_all(keys.as_bytes()).unwrap();
        self
    }

    /// Waits for `question` and its prompt, and types a line.
    #[track_caller]
    pub(crate) fn answer(&mut self, question: &str, line: &str) -> &mut Self {
        self.expect(question).expect("› ").press(line).press("\n")
    }

    pub(crate) fn ctrl_c(&mut self) -> &mut Self {
        self.press("\x03")
    }

    /// Sends what closing the window would.
    pub(crate) fn hang_up(&mut self) -> &mut Self {
        kill_process(Pid::from_child(&self.child), Signal::HUP).unwrap();
        self
    }

    /// Waits for the exit, and gives all that was written, colours included.
    #[track_caller]
    pub(crate) fn exits(&mut self, code: i32) -> String {
        while let Ok(more) = self.output.recv_timeout(PATIENCE) {
            self.written.extend(more);
        }
        let status = eventually(|| self.child.try_wait().unwrap());
        let written = String::from_utf8(self.written.clone()).unwrap();
        assert_eq!(status.code(), Some(code), "\n{written}");
        written
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}
