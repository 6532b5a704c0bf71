//! Builds the programs that are measured, and takes a probe by running one.

use std::ffi::OsStr;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Instant;

use anyhow::{Context, Result, bail, ensure};
use stepgate_scratch_postgres::{Disk, Server};
use tempfile::TempDir;

use super::plan::{
    APPROVALS, CONCURRENT_RUNS, Commit, Contestants, FINISHED_RUNS, FLOOR_COMMITS, LONG_STEPS,
    Language, ONE_RUN_STEPS, OnServer, Probe, RECHECKED_CALLS, RUN, Runtime, SHORT_STEPS, SMALL,
    STORED_RUNS,
};
use super::samples::Reading;
use super::syncs::Syncs;
use crate::cargo::{self, cargo};
use crate::peers::Peers;
use crate::workspace::Workspace;

const BUILD: &str = "build --release --package stepgate --package stepgate-bench";
const STORED: &str = "stored.db";
const TRACE: &str = "syncs.txt";

pub(super) struct Programs {
    cli: PathBuf,
    bench: PathBuf,
    python: PathBuf,
    peers: Peers,
    agentplane: Option<PathBuf>,
    safety_net: Option<PathBuf>,
    /// The folder of the released commit's programs, if there is a valgrind to count their instructions.
    released: Option<PathBuf>,
    /// Declared before `scratch`, which holds its files.
    server: Option<Server>,
    /// Every program runs in here, where it finds no config.
    scratch: TempDir,
    stored_run: String,
}

impl Programs {
    /// Builds and installs what `field` needs, and stores the runs that commands are timed against.
    pub(super) fn prepare(target: &Path, dir: Option<&Path>, field: Contestants) -> Result<Self> {
        let peers = Peers::find()?.context("this workspace has no benchmark")?;
        // Not the system's temporary folder, which is often in memory, where a sync costs nothing.
        let dir = dir.unwrap_or(&peers.built);
        let scratch = fs::create_dir_all(dir)
            .and_then(|()| TempDir::new_in(dir.canonicalize()?))
            .with_context(|| format!("cannot make a folder in {}", dir.display()))?;

        cargo::run(&mut cargo(BUILD))?;
        let (python, agentplane) = match field {
            Contestants::WithPeers => (peers.install_python()?, Some(peers.build_agentplane()?)),
            // The floor needs only the standard library.
            Contestants::Alone => ("python3".into(), None),
        };
        let with_peers = field == Contestants::WithPeers;
        let safety_net = with_peers.then(|| peers.install_safety_net()).transpose()?;
        let may_count =
            with_peers && cargo::read(Command::new("valgrind").arg("--version")).is_ok();
        let mut programs = Self {
            released: may_count
                .then(|| build_released(&peers.built))
                .transpose()?,
            safety_net,
            cli: target.join("release/stepgate"),
            bench: target.join("release/stepgate-bench"),
            python,
            peers,
            agentplane,
            server: Server::start(scratch.path(), Disk::Synced)
                .context("give --dir a folder that the user `nobody` can reach")?,
            scratch,
            stored_run: String::new(),
        };
        programs.stored_run = programs.fill()?;
        Ok(programs)
    }

    pub(super) fn scratch(&self) -> &Path {
        self.scratch.path()
    }

    /// There is no reading of syncs without strace, of instructions without valgrind, and none on a server without PostgreSQL.
    pub(super) fn take(&self, probe: Probe) -> Result<Option<Reading>> {
        let bench = |args: &str| self.command(&self.bench, args);
        let with_cli = |args: &str| {
            let mut command = bench(args);
            command.arg("--cli").arg(&self.cli);
            command
        };
        let mut command = match probe {
            Probe::Syncs { model } => return self.count_syncs(model),
            Probe::Postgres(probe) => return self.on_server(probe),
            Probe::Command(form) => return self.time(form).map(Some),
            Probe::Floor(Language::Rust) => bench(&format!("floor --steps {FLOOR_COMMITS}")),
            Probe::Floor(Language::Python) => {
                self.script(&format!("floor --steps {FLOOR_COMMITS}"))
            }
            // Like the floor, these are timed once the log has stopped growing.
            Probe::Steps {
                runtime: Runtime::Stepgate,
                steps: ONE_RUN_STEPS,
                result_bytes,
            } => bench(&format!(
                "steps --warm-up {ONE_RUN_STEPS} {}",
                shape(ONE_RUN_STEPS, result_bytes)
            )),
            Probe::Steps {
                runtime,
                steps,
                result_bytes,
            } => self.steps(runtime, &shape(steps, result_bytes))?,
            Probe::Concurrent { runs } => bench(&format!(
                "steps --warm-up {ONE_RUN_STEPS} --runs {runs} {}",
                shape(SHORT_STEPS, SMALL)
            )),
            Probe::Resume => bench(&format!("resume {}", shape(LONG_STEPS, SMALL))),
            Probe::Waiting => bench("waiting"),
            Probe::Proxy => with_cli(&format!("proxy --stored {STORED_RUNS}")),
            Probe::Api => with_cli(&format!("api --stored {STORED_RUNS}")),
            Probe::Instructions(commit) => {
                let Some(released) = &self.released else {
                    return Ok(None);
                };
                let (program, cli) = match commit {
                    Commit::This => (self.bench.clone(), self.cli.clone()),
                    Commit::Released => {
                        (released.join("stepgate-bench"), released.join("stepgate"))
                    }
                };
                let mut command = bench("instructions --bench");
                command.arg(program).arg("--cli").arg(cli);
                command
            }
            Probe::Console => with_cli(&format!(
                "console --stored {STORED_RUNS} --steps {LONG_STEPS}"
            )),
            Probe::Client => self.client(),
            Probe::Hook => self.hook()?,
            Probe::Cancel => with_cli("cancel"),
            Probe::Recheck => with_cli(&format!("recheck --calls {RECHECKED_CALLS}")),
        };
        let line = cargo::read(command.args(["--dir", "."]))?;
        serde_json::from_str(&line).with_context(|| format!("{probe:?} printed {line:?}"))
    }

    fn on_server(&self, probe: OnServer) -> Result<Option<Reading>> {
        let Some(server) = &self.server else {
            return Ok(None);
        };
        let bench = |args: String| self.command(&self.bench, &format!("postgres {args}"));
        let mut command = match probe {
            OnServer::Floor => bench(format!("floor {ONE_RUN_STEPS}")),
            OnServer::OneRun => bench(format!("steps 1 {ONE_RUN_STEPS}")),
            OnServer::Concurrent => bench(format!("steps {CONCURRENT_RUNS} {SHORT_STEPS}")),
            OnServer::Wake => bench(format!("wake {APPROVALS}")),
            OnServer::Claim => bench(format!("claim {FINISHED_RUNS}")),
            OnServer::Calls => {
                let mut command = bench("calls".to_owned());
                command.arg(&self.cli).arg(".");
                command
            }
            OnServer::Dbos => self.script(&format!(
                "dbos-postgres --dir . {}",
                shape(ONE_RUN_STEPS, SMALL)
            )),
        };
        let line = cargo::read(command.env("STEPGATE_BENCH_POSTGRES", server.url()))?;
        let mut reading: Reading =
            serde_json::from_str(&line).with_context(|| format!("{probe:?} printed {line:?}"))?;
        if probe == OnServer::Floor {
            reading.version = Some(server.version()?);
        }
        Ok(Some(reading))
    }

    fn steps(&self, runtime: Runtime, shape: &str) -> Result<Command> {
        Ok(match (runtime, &self.agentplane) {
            (Runtime::Stepgate, _) => self.command(&self.bench, &format!("steps {shape}")),
            (Runtime::Agentplane, Some(binary)) => self.command(binary, shape),
            (Runtime::Agentplane, None) => bail!("the agentplane peer was not built"),
            (Runtime::Dbos, _) => self.script(&format!("dbos-wal {shape}")),
            (Runtime::LangGraphDelta, _) => self.script(&format!("langgraph-delta {shape}")),
            (Runtime::LangGraph, _) => self.script(&format!("langgraph {shape}")),
        })
    }

    /// Stores the runs, and returns the id of one.
    fn fill(&self) -> Result<String> {
        let fill = format!("fill --runs {STORED_RUNS} --db {STORED}");
        cargo::run(&mut self.command(&self.bench, &fill))?;
        let listing = cargo::read(&mut self.cli("--json runs --status completed --limit 1"))?;
        let runs: serde_json::Value = serde_json::from_str(&listing)?;
        let id = runs[0]["id"].as_str();
        Ok((id.with_context(|| format!("`stepgate runs` listed no run: {listing}"))?).to_owned())
    }

    fn time(&self, form: &str) -> Result<Reading> {
        let mut command = self.cli(&form.replace(RUN, &self.stored_run));
        let began = Instant::now();
        let output = command.output()?;
        let elapsed = began.elapsed();
        let remarks = String::from_utf8_lossy(&output.stderr);
        ensure!(
            output.status.success(),
            "`stepgate {form}` failed: {remarks}"
        );
        Ok(Reading {
            ms: Some(elapsed.as_secs_f64() * 1e3),
            ..Reading::default()
        })
    }

    fn count_syncs(&self, model: bool) -> Result<Option<Reading>> {
        // The filter spares every other call a stop, so that the run keeps close to its usual pace.
        let tracing = format!("-f --seccomp-bpf -y -e trace=fsync,fdatasync -o {TRACE}");
        let strace = || self.command("strace", &tracing);
        if cargo::read(strace().arg("true")).is_err() {
            return Ok(None);
        }
        let count = |steps: u32| -> Result<Syncs> {
            let mut traced = strace();
            traced.arg(&self.bench).args(["steps", "--dir", "."]);
            traced.args(shape(steps, SMALL).split(' '));
            cargo::read(traced.args(model.then_some("--model")))?;
            let trace = fs::read_to_string(self.scratch().join(TRACE))?;
            Ok(Syncs::count(&trace))
        };
        let (shorter, longer) = (count(SHORT_STEPS)?, count(SHORT_STEPS + ONE_RUN_STEPS)?);
        let syncs = longer.per_step_beyond(&shorter, ONE_RUN_STEPS);
        Ok(Some(Reading {
            syncs_per_step: Some(syncs.outside_checkpoints),
            all_syncs_per_step: Some(syncs.all),
            ..Reading::default()
        }))
    }

    fn cli(&self, args: &str) -> Command {
        self.command(&self.cli, &format!("--db {STORED} {args}"))
    }

    fn script(&self, args: &str) -> Command {
        // `-B` keeps bytecode out of the source folder.
        let mut command = self.command(&self.python, "-B");
        command.arg(self.peers.script()).args(args.split(' '));
        command
    }

    fn client(&self) -> Command {
        let (script, sources) = self.peers.client_script();
        let mut command = self.command(&self.python, "-B");
        command
            .arg(script)
            .arg(format!("--conversations={CONCURRENT_RUNS}"));
        command
            .env("PYTHONPATH", sources)
            .env("STEPGATE_BIN", &self.cli);
        command
    }

    fn hook(&self) -> Result<Command> {
        let safety_net = self
            .safety_net
            .as_ref()
            .context("the guards were not installed")?;
        let mut command = self.command(&self.python, "-B");
        command
            .arg(self.peers.hooks_script())
            .arg("--cli")
            .arg(&self.cli);
        command.arg("--safety-net").arg(safety_net);
        Ok(command)
    }

    fn command(&self, program: impl AsRef<OsStr>, args: &str) -> Command {
        let mut command = Command::new(program);
        command.args(args.split(' ')).current_dir(self.scratch());
        command
    }
}

/// Builds the released commit in a folder of its own within `parent`, and gives the folder of its programs.
fn build_released(parent: &Path) -> Result<PathBuf> {
    let workspace = Workspace::find()?;
    let released = (workspace.settings().released).context("the workspace names no release")?;
    let folder = parent.join(&released);
    if !folder.join("Cargo.toml").exists() {
        workspace.export(&released, &folder)?;
    }
    cargo::run(
        cargo(BUILD)
            .args(["--target-dir", "target"])
            .current_dir(&folder),
    )?;
    Ok(folder.join("target/release"))
}

fn shape(steps: u32, result_bytes: u32) -> String {
    format!("--steps {steps} --result-bytes {result_bytes}")
}
