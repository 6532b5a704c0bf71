//! A throwaway PostgreSQL on loopback, which takes only TLS and a password.

use std::fs::{self, File, Permissions};
use std::io::Read;
use std::net::TcpListener;
use std::os::unix::fs::{MetadataExt, PermissionsExt, chown};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, iter};

use anyhow::{Context, Result, ensure};
use tempfile::TempDir;

/// Debian keeps each version's programs under here, off `PATH`.
const VERSIONS: &str = "/usr/lib/postgresql";
const CERTIFICATE: &str = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2 -subj /CN=test \
    -addext basicConstraints=critical,CA:FALSE -addext subjectAltName=IP:127.0.0.1 \
    -keyout data/server.key -out data/server.crt";

/// It is stopped and removed when this is dropped.
pub(crate) struct Server {
    programs: PathBuf,
    folder: TempDir,
    /// The user and group that it runs as, since it refuses to run as root.
    owner: Option<(u32, u32)>,
    port: u16,
    password: String,
}

impl Server {
    /// There is none if PostgreSQL is not installed. Nothing in it is synced to disk.
    pub(crate) fn start() -> Result<Option<Self>> {
        let Some(programs) = programs() else {
            return Ok(None);
        };
        let folder = tempfile::Builder::new()
            .prefix("stepgate-postgres")
            .tempdir()?;
        let is_root = folder.path().metadata()?.uid() == 0;
        let mut random = [0; 16];
        File::open("/dev/urandom")?.read_exact(&mut random)?;
        let server = Self {
            programs,
            owner: is_root.then(|| ids_of("nobody")).transpose()?,
            port: TcpListener::bind("127.0.0.1:0")?.local_addr()?.port(),
            password: format!("{:032x}", u128::from_le_bytes(random)),
            folder,
        };
        server
            .set_up()
            .context("cannot start a PostgreSQL for the tests")?;
        Ok(Some(server))
    }

    pub(crate) fn url(&self) -> String {
        let (Self { port, password, .. }, root) = (self, self.path("data/server.crt"));
        format!(
            "postgres://test:{password}@127.0.0.1:{port}/postgres?sslmode=verify-full&sslrootcert={}",
            root.display()
        )
    }

    fn set_up(&self) -> Result<()> {
        fs::write(self.path("password"), &self.password)?;
        if let Some((user, group)) = self.owner {
            for path in [self.path(""), self.path("password")] {
                chown(path, Some(user), Some(group))?;
            }
        }
        fs::set_permissions(self.path(""), Permissions::from_mode(0o700))?;
        self.run(
            self.programs.join("initdb"),
            "-D data -U test --pwfile password -A scram-sha-256 -E UTF8 --locale C --no-sync",
        )?;
        self.run("openssl".into(), CERTIFICATE)?;
        fs::set_permissions(self.path("data/server.key"), Permissions::from_mode(0o600))?;
        fs::write(
            self.path("data/pg_hba.conf"),
            "hostssl all all 127.0.0.1/32 scram-sha-256\n",
        )?;
        let settings = format!(
            "listen_addresses = '127.0.0.1'\nport = {}\nunix_socket_directories = ''\nssl = on\nfsync = off\nmax_connections = 300\n",
            self.port
        );
        fs::write(self.path("data/postgresql.auto.conf"), settings)?;
        let started = self.run(self.programs.join("pg_ctl"), "start -w -D data -l log");
        started.with_context(|| fs::read_to_string(self.path("log")).unwrap_or_default())
    }

    fn run(&self, program: PathBuf, args: &str) -> Result<()> {
        let mut command = Command::new(&program);
        command
            .args(args.split_whitespace())
            .current_dir(self.folder.path());
        if let Some((user, group)) = self.owner {
            command.uid(user).gid(group);
        }
        let output = command
            .output()
            .with_context(|| format!("cannot start {}", program.display()))?;
        ensure!(
            output.status.success(),
            "{} failed: {}",
            program.display(),
            String::from_utf8_lossy(&output.stderr)
        );
        Ok(())
    }

    fn path(&self, file: &str) -> PathBuf {
        self.folder.path().join(file)
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        let _ = self.run(self.programs.join("pg_ctl"), "stop -w -m immediate -D data");
    }
}

/// The folder of the server's programs: the one on `PATH`, or else that of the newest version.
fn programs() -> Option<PathBuf> {
    let version = |folder: &Path| folder.file_name()?.to_str()?.parse::<u32>().ok();
    let mut versions: Vec<_> = fs::read_dir(VERSIONS)
        .into_iter()
        .flatten()
        .flatten()
        .map(|entry| entry.path())
        .collect();
    versions.sort_by_key(|folder| version(folder));
    let on_path = env::var_os("PATH").unwrap_or_default();
    let installed = versions.iter().rev().map(|folder| folder.join("bin"));
    iter::chain(env::split_paths(&on_path), installed)
        .find(|folder| folder.join("initdb").is_file())
}

fn ids_of(user: &str) -> Result<(u32, u32)> {
    let id = |flag| -> Result<u32> {
        Ok(crate::cargo::read(Command::new("id").args([flag, user]))?
            .trim()
            .parse()?)
    };
    Ok((id("-u")?, id("-g")?))
}
