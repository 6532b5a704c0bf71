//! A scenario file: a config's agent under scripted replies, mocks and a person's actions.

mod action;
mod copy;
mod expect;
mod mock;
mod work;
mod world;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use serde::Deserialize;
use stepgate_core::{Driver, NewRun, ToolError, ToolSpec, dynamic_tool};
use stepgate_testkit::{Answers, Harness, Mocks, ModelAnswer, Pattern};
use toml::Spanned;

use super::agents::MOCK_LEAD;
use super::source::Source;
use super::values::JsonValue;
use super::{Config, ConfigError};
use action::ActionTable;
use copy::Files;
use expect::ExpectTable;
use mock::{MockTable, ReplyTable};
use world::{Folder, Script};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct File {
    #[serde(default)]
    description: String,
    config: Option<Spanned<PathBuf>>,
    goal: Spanned<String>,
    context: Option<JsonValue>,
    #[serde(default)]
    labels: BTreeMap<String, String>,
    #[serde(default)]
    copy: Vec<Spanned<PathBuf>>,
    #[serde(default)]
    reply: Vec<Spanned<ReplyTable>>,
    #[serde(default)]
    mock: Vec<MockTable>,
    #[serde(default)]
    expect: ExpectTable,
    #[serde(default)]
    action: Vec<ActionTable>,
}

/// A scenario file: one test of a config, with mocks for its model and tools.
#[derive(Debug)]
pub struct Scenario {
    /// What it tests.
    pub description: String,
    /// The config that it tests.
    pub config: Arc<Config>,
    /// What runs it.
    pub harness: Harness<Folder>,
}

/// What a scenario's tables are checked against.
struct Environment<'a> {
    source: &'a Source,
    tools: Vec<String>,
    has_real_tool: bool,
}

impl Scenario {
    /// Reads the scenario and all that it names. `usual` is the config unless it names another.
    pub fn load<E: From<ConfigError>>(
        path: &Path,
        usual: impl FnOnce() -> Result<Config, E>,
    ) -> Result<Self, E> {
        let source = Source::open(path)?;
        let file: File = source.parse_toml()?;
        let config = match &file.config {
            Some(name) => Config::parse(source.read_named(name)?)?,
            None => usual()?,
        };
        config.tools()?;
        let specs = config.specs()?;
        let tools = Vec::from_iter(specs.specs().iter().map(|spec| spec.name().to_owned()));
        let built_in = config.idle_agents()?.specs();
        let env = Environment {
            source: &source,
            tools,
            has_real_tool: !built_in.is_empty() || file.mock.iter().any(MockTable::is_real),
        };

        let mut run = NewRun::new(file.goal.get_ref());
        if let Some(JsonValue(context)) = file.context {
            run = run.context(context);
        }
        for (key, value) in file.labels {
            run = run.label(key, value);
        }
        run.check().map_err(|error| source.error(error))?;
        if let Some(scope) = config.scope() {
            run = run.scope(scope);
        }
        let mut mocks = Mocks::new();
        for (model, answers) in replies(file.reply, &config, &source)? {
            mocks = mocks.model(&*model, Answers::sequence(answers));
        }
        // A mock's glob is meant for the config's own tools, so it must not catch the built-in ones.
        let (named, others): (Vec<_>, Vec<_>) = (built_in.iter().map(ToolSpec::name))
            .partition(|name| file.mock.iter().any(|mock| mock.names(name)));
        mocks = others.into_iter().fold(mocks, Mocks::passing_on);
        MockTable::ensure_reachable(&file.mock, &env)?;
        for mock in file.mock {
            mocks = mock.add_to(mocks, &env)?;
        }
        mocks = named.into_iter().fold(mocks, Mocks::passing_on);
        let script = Arc::new(Script::new(file.expect, file.action, &env)?);
        let files = Files::read(&file.copy, &config.source.folder()?, &source)?;

        let bridged = config.pinned_specs()?;
        let policy = Arc::new(config.policy()?);
        let config = Arc::new(config);
        let world = {
            let config = config.clone();
            move || Folder::new(&files, &config, script.clone())
        };
        let own_config = config.clone();
        let harness = Harness::in_world(run, world, move |gate, folder: &Folder| {
            let no_server = |_| async {
                let why = "a scenario cannot start an MCP server: mock this tool";
                Err::<(), _>(ToolError::failed(why))
            };
            let stub = |spec: &ToolSpec| dynamic_tool(spec.clone(), no_server);
            let gate = gate.tools(bridged.iter().map(stub));
            let agents = config.mock_agents(folder.path())?;
            let gate = config.configure(gate).tools(folder.tools());
            let gate = agents.install(gate.policy(policy.clone()));
            let gate = gate.scope_each_run(config.scopes_each_run()).build()?;
            Ok(Driver::new(gate, agents.team))
        });
        Ok(Self {
            description: file.description,
            config: own_config,
            // The harness needs no timeout: the driver runs the loop, and each tool has its own.
            harness: harness.mocks(mocks).patience(Duration::MAX),
        })
    }
}

/// The scenario's own replies, or else those of the config's script, by the model that gives them.
fn replies(
    stated: Vec<Spanned<ReplyTable>>,
    config: &Config,
    source: &Source,
) -> Result<BTreeMap<String, Vec<ModelAnswer>>, ConfigError> {
    let subagents = config.subagents()?.roster;
    let names = subagents.profiles().map(|profile| profile.name());
    let parts: Vec<_> = names.chain(config.judges()).map(str::to_owned).collect();
    let mut replies = BTreeMap::<_, Vec<_>>::new();
    for reply in stated {
        let model = reply.get_ref().model(&parts, source)?.to_owned();
        let answer = ReplyTable::answer(reply, source)?;
        replies.entry(model).or_default().push(answer);
    }
    if replies.contains_key(MOCK_LEAD) {
        return Ok(replies);
    }
    let script = match config.model() {
        Some(model) => model.script(&config.source)?,
        None => Vec::new(),
    };
    if script.is_empty() {
        return Err(source.error(
            "a scenario never calls a model, and its config has no script: \
             add a [[reply]] with `text` or `calls`",
        ));
    }
    let script = script.into_iter().map(ModelAnswer::reply);
    replies.insert(MOCK_LEAD.to_owned(), script.collect());
    Ok(replies)
}

impl Environment<'_> {
    /// Parses a glob. It must match a tool, or the mock or expectation would silently do nothing.
    fn tool(&self, glob: &Spanned<String>) -> Result<Pattern, ConfigError> {
        let pattern = Pattern::new(glob.get_ref());
        if self.tools.iter().any(|name| pattern.matches(name)) {
            return Ok(pattern);
        }
        let known = self.tools.join(", ");
        let cause = format!("no tool matches {pattern}; the config has: {known}");
        Err(self.source.error_at(glob, cause))
    }
}
