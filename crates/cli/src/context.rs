//! The global flags, and the config and database that they lead to.

use std::path::{Path, PathBuf, absolute};
use std::time::Duration;

use clap::Args;
use clap::builder::{OsStringValueParser, TypedValueParser};
use serde::Serialize;
use stepgate_config::{AnyStore, Config, DEFAULT_DATABASE, Database};
use stepgate_core::store::{RunQuery, StoreError};
use stepgate_core::{AuditKey, Error, Operator, Reader, RunId};

use crate::display::next::Advice;
use crate::exit::{Failure, Result};
use crate::folders::{DEFAULT_CONFIG, user_config, user_database, user_state};
use crate::terminal::{self, Line, Pipe};

/// How often a command that waits on other processes looks at the database.
pub(crate) const POLL: Duration = Duration::from_millis(200);

const DB_VARIABLE: &str = "STEPGATE_DB";

#[derive(Clone, Debug, Args)]
#[command(next_help_heading = "Global options")]
pub(crate) struct Context {
    /// The config [default: stepgate.toml, else ~/.config/stepgate/stepgate.toml]
    #[arg(short, long, global = true, value_name = "FILE")]
    config: Option<PathBuf>,
    /// A SQLite file, or a postgres:// URL [default: the config's `db`, else stepgate.db here or in ~/.config/stepgate]
    #[arg(
        long,
        global = true,
        value_name = "PATH|URL",
        env = DB_VARIABLE,
        hide_env_values = true, value_parser = OsStringValueParser::new().map(PathBuf::from)
    )]
    db: Option<PathBuf>,
    /// Print results as JSON
    #[arg(long, global = true)]
    pub(crate) json: bool,
    /// The hooks' database does not stand in for a missing one.
    #[arg(skip)]
    is_literal: bool,
}

impl Context {
    /// Prints a result: `value` under `--json`, and otherwise the lines that `text` returns.
    pub(crate) fn print<L: IntoIterator<Item = Line>>(
        &self,
        value: &impl Serialize,
        text: impl FnOnce() -> L,
    ) -> std::io::Result<Pipe> {
        if self.json {
            terminal::print_json(value)
        } else {
            terminal::print(text())
        }
    }
    /// The config that is named, or else the one in this folder, or else the user's own.
    pub(crate) fn config_path(&self) -> PathBuf {
        let here = self.config_path_here();
        let may_look_on = self.config.is_none() && !here.exists();
        user_config()
            .filter(|own| may_look_on && own.exists())
            .unwrap_or_else(|| here.to_owned())
    }

    pub(crate) fn names_a_config(&self) -> bool {
        self.config.is_some()
    }

    pub(crate) fn names_a_database(&self) -> bool {
        self.db().is_some()
    }

    /// Where a new config goes.
    pub(crate) fn config_path_here(&self) -> &Path {
        self.config.as_deref().unwrap_or(Path::new(DEFAULT_CONFIG))
    }

    /// The value of `--db` or its variable. An empty value counts as unset.
    fn db(&self) -> Option<&PathBuf> {
        self.db.as_ref().filter(|path| !path.as_os_str().is_empty())
    }

    /// The config, for a command that cannot do without one.
    pub(crate) fn config(&self) -> Result<Config> {
        let path = self.config_path();
        if matches!(path.try_exists(), Ok(false)) {
            let init = self.advice().command("init");
            let missing = Failure::usage(format!("there is no config at {}", path.display()));
            let help = format!("write one with `{init}`, or name another with --config");
            return Err(missing.with_help(help));
        }
        Ok(Config::load(&path)?)
    }

    /// The config, for a command that needs only a database.
    pub(crate) fn config_if_any(&self) -> Result<Option<Config>> {
        if self.config.is_some() {
            return self.config().map(Some);
        }
        if !self.config_path().exists() {
            return Ok(None);
        }
        match Config::load(self.config_path()) {
            // A typo in a config that the user did not name must not block a command such as `cancel`.
            Err(error) if self.db().is_some() => {
                terminal::warn(format!("going on without the config: {error}"));
                Ok(None)
            }
            Err(error) => Err(Failure::from(error)
                .with_help("correct it, or name the database with --db to go on without it")),
            Ok(config) => Ok(Some(config)),
        }
    }

    /// The database of `config`. If there is none of that yet, and no config here but one for hooks, it is the
    /// hooks' database.
    pub(crate) fn database(&self, config: Option<&Config>) -> Result<Database> {
        match (self.in_place_of(config), config) {
            (Some(hooks), _) => hooks.database(
                hooks
                    .config
                    .as_ref()
                    .map(Config::load)
                    .transpose()?
                    .as_ref(),
            ),
            (None, Some(config)) => self.stated_database(config),
            (None, None) => {
                let name = self
                    .db()
                    .map_or(DEFAULT_DATABASE.as_ref(), PathBuf::as_path);
                Ok(Database::named(name, Path::new(""))
                    .map_err(Failure::usage)?
                    .on_wait(report_wait))
            }
        }
    }

    /// The database that `--db` names, or else `config`.
    pub(crate) fn stated_database(&self, config: &Config) -> Result<Database> {
        let database = match self.db() {
            Some(name) => Database::named(name, Path::new("")).map_err(Failure::usage)?,
            None => config.database()?,
        };
        Ok(database.on_wait(report_wait))
    }

    fn in_place_of(&self, config: Option<&Config>) -> Option<Self> {
        let own = config.map_or(DEFAULT_DATABASE.into(), |it| {
            it.path().with_file_name(DEFAULT_DATABASE)
        });
        let has_none = config.is_none_or(Config::is_only_for_hooks) && !own.exists();
        self.of_hooks().filter(|_| has_none && !self.is_literal)
    }

    /// The context in which hooks record their calls, unless this one names its own or no hook has run.
    pub(crate) fn of_hooks(&self) -> Option<Self> {
        let config = user_config().filter(|path| path.exists());
        let db = user_database().filter(|_| config.is_none());
        let has_run = user_state().is_some_and(|folder| folder.exists());
        let is_free = self.config.is_none() && self.db().is_none();
        (is_free && has_run && (config.is_some() || db.is_some())).then_some(Self {
            config,
            db,
            ..*self
        })
    }

    /// This context, for a command that must not get the hooks' database in place of its own.
    pub(crate) fn literally(&self) -> Self {
        Self {
            is_literal: true,
            ..self.clone()
        }
    }

    /// A reader that can neither create nor change the database.
    pub(crate) async fn reader(&self) -> Result<Reader> {
        self.reader_under(self.config_if_any()?.as_ref()).await
    }

    pub(crate) async fn reader_under(&self, config: Option<&Config>) -> Result<Reader> {
        let (database, key) = self.database_and_key(config)?;
        let reader = Reader::new(open_to_read(database).await?);
        let reader = reader.masking(&config.map(Config::secrets).unwrap_or_default());
        Ok(with_audit_key(reader, key))
    }

    pub(crate) async fn operator(&self) -> Result<Operator> {
        self.operator_under(self.config_if_any()?.as_ref()).await
    }

    pub(crate) async fn operator_under(&self, config: Option<&Config>) -> Result<Operator> {
        let (database, key) = self.database_and_key(config)?;
        let operator = Operator::new(database.open_existing().await?);
        let mut operator = operator.masking(&config.map(Config::secrets).unwrap_or_default());
        operator = operator.with_groups(config.map(Config::groups).unwrap_or_default());
        if let Some(key) = key {
            operator = operator.with_audit_key(key);
        }
        Ok(operator)
    }

    pub(crate) fn database_and_key(
        &self,
        config: Option<&Config>,
    ) -> Result<(Database, Option<AuditKey>)> {
        let of_hooks = self.in_place_of(config).and_then(|hooks| hooks.config);
        let of_hooks = of_hooks.map(Config::load).transpose()?;
        let key = of_hooks
            .as_ref()
            .or(config)
            .map(Config::audit_key)
            .transpose()?
            .flatten();
        Ok((self.database(config)?, key))
    }

    /// As [`advice`](Self::advice), with commands that find `database` from any folder.
    pub(crate) fn advice_for_any_folder(&self, database: &Database) -> Result<Advice> {
        let config = Some(self.config_path()).filter(|path| path.exists());
        let db = match database.file() {
            Some(file) if self.db().is_some() || config.is_none() => Some(absolute(file)?),
            _ => self.db.clone(),
        };
        let config = config.map(absolute).transpose()?;
        Ok(Self {
            config,
            db,
            ..*self
        }
        .advice())
    }

    /// As [`advice`](Self::advice), for a watcher that finds `database` from this folder.
    pub(crate) fn advice_for_watching(&self, database: &Database) -> Result<Advice> {
        let usual = Self {
            config: None,
            db: None,
            ..*self
        };
        // A watcher looks at the database of its folder, and at the hooks'.
        let finds_it = |context: &Self| {
            let found = context
                .config_if_any()
                .and_then(|config| context.database(config.as_ref()));
            found.is_ok_and(|found| found.to_string() == database.to_string())
        };
        let is_found = finds_it(&usual) || usual.of_hooks().is_some_and(|hooks| finds_it(&hooks));
        let db = database
            .file()
            .filter(|_| !is_found)
            .map(absolute)
            .transpose()?;
        Ok(match (is_found, db) {
            (true, _) => usual.advice(),
            (false, db @ Some(_)) if self.config.is_none() => Self { db, ..usual }.advice(),
            _ => self.advice(),
        })
    }

    /// This context, or if it names nothing, that of a command line with these `words`.
    pub(crate) fn as_given_by(&self, words: &[String]) -> Self {
        let value_of = |flags: &[&str]| {
            let mut pairs = words.windows(2);
            pairs
                .find(|pair| flags.contains(&&*pair[0]))
                .map(|pair| PathBuf::from(&pair[1]))
        };
        Self {
            config: self
                .config
                .clone()
                .or_else(|| value_of(&["-c", "--config"])),
            db: self.db.clone().or_else(|| value_of(&["--db"])),
            ..*self
        }
    }

    pub(crate) fn advice(&self) -> Advice {
        let program = std::env::args_os()
            .next()
            .unwrap_or_else(|| "stepgate".into());
        let mut words = vec![program.to_string_lossy()];
        if let Some(path) = &self.config {
            words.extend(["-c".into(), path.to_string_lossy()]);
        }
        if let Some(name) = self.db()
            && let Ok(database) = Database::named(name, Path::new(""))
            // A URL is shown without its password. As `--db` it would override a variable that has the
            // password.
            && (database.file().is_some() || std::env::var_os(DB_VARIABLE).as_deref() != Some(name.as_os_str()))
        {
            words.extend(["--db".into(), database.to_string().into()]);
        }
        Advice::new(words.iter().map(AsRef::as_ref))
    }
}

pub(crate) fn with_audit_key(reader: Reader, key: Option<AuditKey>) -> Reader {
    match key {
        Some(key) => reader.with_audit_key(key),
        None => reader,
    }
}

pub(crate) fn report_wait(awaited: &str) {
    terminal::remark(format!("Waiting for {awaited}."));
}

/// Opens a database for reading, and warns if its runs have moved on.
pub(crate) async fn open_to_read(database: Database) -> Result<AnyStore, StoreError> {
    let (store, successor) = database.open_read_only().await?;
    if let Some(successor) = successor {
        terminal::warn(format!(
            "this database shows the runs as they were when they moved to {}",
            successor.place
        ));
    }
    Ok(store)
}

/// As [`find_run`], for a command that changes the run. Ids that people choose are often prefixes of
/// each other, and a second `prune order-1` must not remove `order-12`.
pub(crate) async fn find_run_to_change(reader: &Reader, name: &RunId) -> Result<RunId> {
    const GENERATED_DIGITS: usize = 20;
    let found = find_run(reader, name).await?;
    let is_hex = u8::is_ascii_hexdigit;
    let digits = found.as_str().bytes().take_while(is_hex).count();
    // A proxy's ids go on after the digits, with a number.
    let is_generated = digits >= GENERATED_DIGITS && name.as_str().len() < digits;
    if found == *name || is_generated {
        return Ok(found);
    }
    Err(Failure::from(Error::NotFound(name.clone())).with_help(format!("did you mean {found}?")))
}

/// The run whose id is `name`, or else the only one whose id begins with it.
pub(crate) async fn find_run(reader: &Reader, name: &RunId) -> Result<RunId> {
    const SHOWN: usize = 5;
    match reader.summary(name).await {
        Err(Error::NotFound(_)) => {}
        exact => return Ok(exact?.id),
    }
    let query = RunQuery::default().id_prefix(name.as_str()).limit(SHOWN);
    match reader.runs(&query).await?.as_slice() {
        [] => Err(Error::NotFound(name.clone()).into()),
        [only] => Ok(only.id.clone()),
        several => {
            let ids: Vec<_> = several.iter().map(|run| run.id.as_str()).collect();
            Err(
                Failure::usage(format!("more than one run's id begins with {name}"))
                    .with_help(format!("give a longer prefix, such as {}", ids.join(", "))),
            )
        }
    }
}
