//! What to run, where, and with which environment.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::os::unix::ffi::OsStrExt;
use std::path::{self, Path, PathBuf};
use std::{env, fmt, io};

use tokio::process::Command;

use serde_json::json;
use stepgate_core::{Digest, Json};

use crate::{Child, Credentials, is_secret_name};

/// What a program needs to find its user, their keychain and the certificates that they trust. None is a secret.
const ALWAYS_INHERITED: [&str; 13] = [
    "PATH",
    "HOME",
    "TMPDIR",
    "USER",
    "LOGNAME",
    "SHELL",
    "TERM",
    "XDG_RUNTIME_DIR",
    "DBUS_SESSION_BUS_ADDRESS",
    "SSL_CERT_FILE",
    "SSL_CERT_DIR",
    "NODE_EXTRA_CA_CERTS",
    "REQUESTS_CA_BUNDLE",
];

/// A program with its arguments, folder and environment. No shell is involved.
///
/// Of this process's environment it gets only the basics, such as `PATH`, `HOME` and `USER`, and what
/// [`inherit_env`](Self::inherit_env) names, so a model's key does not reach it by accident.
///
/// ```
/// # use stepgate_process::Program;
/// # #[tokio::main]
/// # async fn main() -> std::io::Result<()> {
/// let child = Program::new("tr").args(["a-z", "A-Z"]).spawn()?;
/// let finished = child.finish(b"quiet please", 5).await?;
/// assert_eq!(finished.stdout.bytes(), b"QUIET");
/// assert_eq!(finished.stdout.dropped(), 7);
/// # Ok(())
/// # }
/// ```
#[derive(Clone, PartialEq, Eq)]
pub struct Program {
    path: PathBuf,
    args: Vec<OsString>,
    dir: Option<PathBuf>,
    inherited: Vec<OsString>,
    env: BTreeMap<OsString, OsString>,
}

impl Program {
    /// A bare name is looked up on `PATH`. Any other relative path is taken from the program's
    /// [folder](Self::current_dir).
    pub fn new(path: impl Into<PathBuf>) -> Self {
        Self {
            path: path.into(),
            args: Vec::new(),
            dir: None,
            inherited: ALWAYS_INHERITED.map(OsString::from).into(),
            env: BTreeMap::new(),
        }
    }

    /// Adds arguments, each passed as it is.
    #[must_use]
    pub fn args(mut self, args: impl IntoIterator<Item = impl Into<OsString>>) -> Self {
        self.args.extend(args.into_iter().map(Into::into));
        self
    }

    /// Runs it in `dir` and not in this process's folder.
    #[must_use]
    pub fn current_dir(mut self, dir: impl Into<PathBuf>) -> Self {
        self.dir = Some(dir.into());
        self
    }

    /// Sets a variable, overriding an inherited one.
    #[must_use]
    pub fn env(mut self, name: impl Into<OsString>, value: impl Into<OsString>) -> Self {
        self.env.insert(name.into(), value.into());
        self
    }

    /// Passes on one of this process's variables, if it is set when the program starts.
    #[must_use]
    pub fn inherit_env(mut self, name: impl Into<OsString>) -> Self {
        self.inherited.push(name.into());
        self
    }

    /// The name or path that it was given.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// What to mask in its errors: its [keys](Self::keys), and any variable that may be a credential.
    pub fn credentials(&self) -> Credentials {
        let mut credentials = self.keys();
        (self.variables()).for_each(|(_, value)| credentials.add(&value));
        credentials
    }

    /// What to mask even in its results: the [keys](Credentials::add_keys) in its variables and arguments.
    pub fn keys(&self) -> Credentials {
        let mut keys = Credentials::default();
        (self.variables()).for_each(|(name, value)| keys.add_keys(name, &value));
        let mut flag = "";
        for arg in self.args.iter().filter_map(|arg| arg.to_str()) {
            let is_flag = arg.starts_with('-');
            let own = arg.split_once('=').filter(|_| is_flag);
            let (name, value) = own.unwrap_or((if is_flag { "" } else { flag }, arg));
            keys.add_keys(name, value);
            flag = if is_flag && own.is_none() { arg } else { "" };
        }
        keys
    }

    /// Its variables, apart from the basics.
    fn variables(&self) -> impl Iterator<Item = (&str, String)> {
        let inherited = self.inherited.iter().skip(ALWAYS_INHERITED.len());
        let inherited = inherited.filter_map(|name| Some((name, env::var_os(name)?)));
        let own = self.env.iter().map(|(name, value)| (name, value.clone()));
        (inherited.chain(own))
            .filter_map(|(name, value)| Some((name.to_str()?, value.into_string().ok()?)))
    }

    /// A hash of its command line and variables, for [`ToolSpec::run_by`](stepgate_core::ToolSpec::run_by).
    ///
    /// Rotating a secret does not change the hash. It covers only the name of an inherited variable, and
    /// of a variable or flag that is [named as a secret](is_secret_name). The folder is left out too,
    /// because workers that share an approval may use different folders.
    pub fn identity(&self) -> Digest {
        let text = |text: &OsString| text.to_string_lossy().into_owned();
        let is_named = |name: &&OsString| !ALWAYS_INHERITED.iter().any(|it| it == name);
        let own = self.inherited.iter().filter(is_named);
        let mut variables = BTreeMap::from_iter(own.map(|name| (text(name), None)));
        for (name, value) in &self.env {
            let name = text(name);
            let value = (!is_secret_name(&name)).then(|| text(value));
            variables.insert(name, value);
        }
        let mut follows_secret_flag = false;
        let args = Vec::from_iter(self.args.iter().map(text).map(|arg| {
            let is_secret = std::mem::replace(&mut follows_secret_flag, false);
            match arg.split_once('=') {
                _ if is_secret => String::new(),
                Some((name, _)) if is_secret_name(name) => name.to_owned(),
                _ => {
                    follows_secret_flag = arg.starts_with('-') && is_secret_name(&arg);
                    arg
                }
            }
        }));
        Json::from(json!([self.path.to_string_lossy(), args, variables])).digest()
    }

    /// Starts the program. After an error, nothing has run.
    ///
    /// # Panics
    ///
    /// Outside a Tokio runtime with I/O enabled.
    pub fn spawn(&self) -> io::Result<Child> {
        // The system reports a missing folder exactly as it does a missing program.
        if let Some(dir) = self.dir().filter(|dir| !dir.is_dir()) {
            let message = format!("there is no folder {} to run it in", dir.display());
            return Err(io::Error::new(io::ErrorKind::NotFound, message));
        }
        let inherited = (self.inherited.iter()).filter_map(|name| Some((name, env::var_os(name)?)));
        let mut command = Command::new(self.locate()?);
        command.args(&self.args);
        command.env_clear().envs(inherited).envs(&self.env);
        if let Some(dir) = self.dir() {
            command.current_dir(dir);
        }
        Child::spawn(command)
    }

    /// The parent of a bare file name is the empty path, which means here.
    fn dir(&self) -> Option<&Path> {
        (self.dir.as_deref()).filter(|dir| !dir.as_os_str().is_empty())
    }

    /// `Command` leaves it to the platform which folder a relative path starts from.
    fn locate(&self) -> io::Result<PathBuf> {
        let is_bare_name = !self.path.as_os_str().as_bytes().contains(&b'/');
        match self.dir() {
            Some(dir) if !is_bare_name => path::absolute(dir.join(&self.path)),
            _ => Ok(self.path.clone()),
        }
    }
}

/// Leaves out the variables' values, which may be credentials.
impl fmt::Debug for Program {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Program")
            .field("path", &self.path)
            .field("args", &self.args)
            .field("dir", &self.dir)
            .field("inherited", &self.inherited)
            .field("env", &self.env.keys())
            .finish()
    }
}
