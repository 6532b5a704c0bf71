//! A throwaway folder with a config, and the `stepgate` binary at work in it.

use std::fs;
use std::path::Path;
use std::process::{Command, Stdio};

use anyhow::{Context, Result};
use serde_json::Value;
use tempfile::TempDir;

pub(super) const LEDGER: &str = "ledger";

pub(super) struct Project<'a> {
    binary: &'a Path,
    folder: TempDir,
}

impl<'a> Project<'a> {
    pub(super) fn new(binary: &'a Path) -> Result<Self> {
        let folder = TempDir::new()?;
        Ok(Self { binary, folder })
    }

    /// `config` has all but the keys that name the model.
    pub(super) fn configure(
        &self,
        config: &str,
        provider: &str,
        model: &str,
        base_url: &str,
    ) -> Result<()> {
        // TOML reads JSON's strings.
        let [provider, model, base_url] = [provider, model, base_url].map(Value::from);
        let config =
            format!("{config}provider = {provider}\nname = {model}\nbase_url = {base_url}\n");
        self.write(LEDGER, "")?;
        self.write("stepgate.toml", &config)
    }

    pub(super) fn write(&self, file: &str, text: &str) -> Result<()> {
        Ok(fs::write(self.folder.path().join(file), text)?)
    }

    /// A command that runs `program` in its folder, where a client finds the binary.
    pub(super) fn command(&self, program: &Path) -> Command {
        let mut command = Command::new(program);
        command
            .current_dir(self.folder.path())
            .env("STEPGATE_BIN", self.binary);
        command
            .env_remove("STEPGATE_DB")
            .env_remove("STEPGATE_URL")
            .stderr(Stdio::inherit());
        command
    }

    /// Runs a command in a new process, for what it prints under `--json`. That says more than the
    /// exit code, which is not zero for a run that waits or a check that fails.
    pub(super) fn stepgate(&self, args: &[&str]) -> Result<Value> {
        let mut command = self.command(self.binary);
        command.args(args).arg("--json");
        let shown = format!("stepgate {}", args.join(" "));
        let output = (command.output()).with_context(|| format!("cannot start `{shown}`"))?;
        serde_json::from_slice(&output.stdout)
            .with_context(|| format!("`{shown}` gave no result ({})", output.status))
    }

    /// The arguments of each call that its tool has carried out.
    pub(super) fn ledger(&self) -> Result<Vec<Value>> {
        let ledger = fs::read(self.folder.path().join(LEDGER))?;
        let entries = serde_json::Deserializer::from_slice(&ledger).into_iter();
        Ok(entries.collect::<Result<_, _>>()?)
    }
}
