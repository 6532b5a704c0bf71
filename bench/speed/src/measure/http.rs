//! A server in a process of its own, and just enough HTTP to time it.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::path::Path;
use std::process::{Child, Command, Stdio};

use anyhow::{Context, Result, ensure};
use serde_json::Value;

pub(super) struct Server {
    process: Child,
    pub(super) address: String,
    /// The line that it printed as it started.
    pub(super) started: Value,
}

impl Server {
    /// `cli`'s server under the config in this file.
    pub(super) fn of(cli: &Path, config: &Path, more: &[&str]) -> Result<Self> {
        let mut command = Command::new(cli);
        command.arg("--config").arg(config);
        Self::start(
            command
                .args(["--json", "serve", "--listen", "0"])
                .args(more),
        )
    }

    pub(super) fn start(command: &mut Command) -> Result<Self> {
        let process = command
            .stdout(Stdio::piped())
            .stderr(Stdio::null())
            .spawn()?;
        let mut server = Self {
            process,
            address: String::new(),
            started: Value::Null,
        };
        let mut line = String::new();
        BufReader::new(server.process.stdout.as_mut().context("no stdout")?)
            .read_line(&mut line)?;
        server.started = line.parse().context("the server did not start")?;
        let url = server.started["url"]
            .as_str()
            .and_then(|it| it.strip_prefix("http://"));
        server.address = url.context("no address")?.trim_end_matches('/').to_owned();
        Ok(server)
    }

    pub(super) fn connect(&self, token: &str) -> Result<Client> {
        let stream = TcpStream::connect(&self.address)?;
        stream.set_nodelay(true)?;
        Ok(Client {
            connection: BufReader::new(stream),
            headers: format!(
                "host: {}\r\nauthorization: Bearer {token}\r\n",
                self.address
            ),
        })
    }

    /// Waits for a server that ends with its connection.
    pub(super) fn wait(mut self) -> Result<()> {
        ensure!(self.process.wait()?.success(), "the server ended badly");
        Ok(())
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}

/// One connection, which is kept open.
pub(super) struct Client {
    connection: BufReader<TcpStream>,
    headers: String,
}

impl Client {
    /// The body of the answer, which must have the status 200.
    pub(super) fn send(&mut self, method: &str, path: &str, body: &str) -> Result<String> {
        let (headers, length) = (&self.headers, body.len());
        let request =
            format!("{method} /{path} HTTP/1.1\r\n{headers}content-length: {length}\r\n\r\n{body}");
        self.connection.get_mut().write_all(request.as_bytes())?;
        let (status, answer) = read_message(&mut self.connection)?.context("no answer")?;
        ensure!(
            status.contains(" 200 "),
            "/{path} was answered with {status}{answer}"
        );
        Ok(answer)
    }
}

/// The first line and the body of the next message, unless the connection has ended.
pub(super) fn read_message(
    connection: &mut BufReader<TcpStream>,
) -> Result<Option<(String, String)>> {
    let (mut first, mut length) = (String::new(), 0);
    if connection.read_line(&mut first)? == 0 {
        return Ok(None);
    }
    for header in connection.lines() {
        match header?.split_once(": ") {
            Some(("content-length", bytes)) => length = bytes.parse()?,
            Some(_) => {}
            None => break,
        }
    }
    let mut body = vec![0; length];
    connection.read_exact(&mut body)?;
    Ok(Some((first, String::from_utf8(body)?)))
}
