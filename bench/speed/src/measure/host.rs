//! Both ends of MCP over stdio: a host that makes calls, and a server that answers at once.

use std::io::{self, BufRead, BufReader, Write};
use std::path::Path;
use std::process::{Child, ChildStdout, Command, Stdio};
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};

use crate::Scratch;

/// `cli`'s proxy in front of [`serve`], under `policy`. Its database is in `scratch`.
pub(super) fn proxy_command(cli: &Path, scratch: &Scratch, policy: &str) -> Result<Command> {
    // The hold outlasts a new cap's first count of a full store.
    let config = format!(
        "db = 'bench.db'\n[proxy]\nhold = '10m'\n[mcp.s]\ncommand = {}\n\
         [mcp.s.tools.write]\nname = 'write'\neffect = 'local_mutation'\n\
         [mcp.s.tools.status]\nname = 'status'\neffect = 'read_only'\n{policy}",
        json!([std::env::current_exe()?, "serve"])
    );
    let file = scratch.path().with_file_name("stepgate.toml");
    std::fs::write(&file, config)?;
    let stepgate = |args: &[&str]| {
        let mut command = Command::new(cli);
        command.arg("--config").arg(&file).args(args);
        command
    };
    let pinned = stepgate(&["mcp", "pin"]).output()?;
    ensure!(pinned.status.success(), "the server could not be pinned");
    Ok(stepgate(&["proxy"]))
}

/// This program, as one of the hidden commands.
pub(super) fn own_command(name: &str) -> Result<Command> {
    let mut command = Command::new(std::env::current_exe()?);
    command.arg(name);
    Ok(command)
}

pub(super) struct Host {
    pub(super) server: Child,
    answers: BufReader<ChildStdout>,
    /// A counter that makes each call's arguments unique.
    serial: usize,
}

impl Host {
    pub(super) fn of(mut server: Command, serial: usize) -> Result<Self> {
        let mut server = server
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()?;
        let answers = BufReader::new(server.stdout.take().context("no stdout")?);
        let mut host = Self {
            server,
            answers,
            serial,
        };
        let own = json!({"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": {"name": "bench", "version": "1"}});
        host.send(
            &json!({"jsonrpc": "2.0", "id": "hello", "method": "initialize", "params": own}),
        )?;
        host.answers.read_line(&mut String::new())?;
        host.send(&json!({"jsonrpc": "2.0", "method": "notifications/initialized"}))?;
        Ok(host)
    }

    fn send(&mut self, message: &Value) -> Result<()> {
        let stdin = self.server.stdin.as_mut().context("no stdin")?;
        Ok(stdin.write_all(format!("{message}\n").as_bytes())?)
    }

    /// Makes `count` calls at once, and fails unless each reached the server.
    pub(super) fn call_tool(&mut self, tool: &str, count: usize) -> Result<()> {
        for _ in 0..count {
            self.serial += 1;
            let params = json!({"name": tool, "arguments": {"key": self.serial}});
            self.send(&json!({"jsonrpc": "2.0", "id": self.serial, "method": "tools/call", "params": params}))?;
        }
        for _ in 0..count {
            let mut line = String::new();
            self.answers.read_line(&mut line)?;
            ensure!(
                line.parse::<Value>()?["result"]["content"][0]["text"] == "written",
                "a call was answered with {line}"
            );
        }
        Ok(())
    }

    /// Microseconds for each of `calls`, made one after another.
    pub(super) fn time(&mut self, tool: &str, calls: usize) -> Result<f64> {
        let began = Instant::now();
        (0..calls).try_for_each(|_| self.call_tool(tool, 1))?;
        Ok(began.elapsed().as_secs_f64() * 1e6 / calls as f64)
    }

    pub(super) fn finish(mut self) -> Result<()> {
        self.server.stdin = None;
        ensure!(self.server.wait()?.success(), "it ended badly");
        Ok(())
    }
}

/// An MCP server on stdio whose tools answer at once.
pub fn serve() -> Result<()> {
    for line in io::stdin().lines() {
        let request: Value = line?.parse()?;
        let result = match request["method"].as_str() {
            Some("initialize") => {
                json!({"protocolVersion": "2025-06-18", "capabilities": {"tools": {}}, "serverInfo": {"name": "bench", "version": "1"}})
            }
            Some("tools/list") => {
                let tool = |name| json!({"name": name, "inputSchema": {"type": "object"}});
                json!({"tools": [tool("write"), tool("status")]})
            }
            Some("tools/call") => json!({"content": [{"type": "text", "text": "written"}]}),
            _ => continue,
        };
        println!(
            "{}",
            json!({"jsonrpc": "2.0", "id": request["id"], "result": result})
        );
    }
    Ok(())
}
