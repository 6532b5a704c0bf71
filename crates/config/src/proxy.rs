//! `[proxy]` and `[notify]`.

use std::collections::BTreeMap;
use std::num::NonZeroUsize;

use serde::Deserialize;
use stepgate_calls::{Calls, CallsBuilder, Repeats};
use stepgate_core::{Digest, Effect, GateBuilder};
use stepgate_process::Program;
use stepgate_proxy::{Access, ProxyBuilder};
use toml::Spanned;

use crate::command::CommandLine;
use crate::values::{SpanOrZero, Variable};
use crate::{Config, ConfigError};

#[derive(Debug, Default, Deserialize)]
#[serde(deny_unknown_fields, expecting = "a table")]
pub(crate) struct ProxyTable {
    pub(crate) scope: Option<Spanned<String>>,
    hold: Option<SpanOrZero>,
    repeat_window: Option<SpanOrZero>,
    max_pending: Option<NonZeroUsize>,
    token_env: Option<Spanned<Variable>>,
    #[serde(default)]
    allowed_hosts: Vec<String>,
}

/// What becomes of a call that is identical to a recent one.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum OnRepeat {
    /// That depends on the tool's class.
    #[default]
    #[serde(skip)]
    Usual,
    Run,
}

#[derive(Debug, Default, Deserialize)]
#[serde(deny_unknown_fields, default, expecting = "a table")]
pub(crate) struct NotifyTable {
    desktop: Option<bool>,
    command: Option<CommandLine>,
    env: BTreeMap<Variable, String>,
    inherit_env: Vec<Variable>,
}

impl Config {
    /// A proxy on `gate`, with every setting but its servers.
    pub(crate) fn proxy(&self, gate: GateBuilder) -> ProxyBuilder {
        let proxy = ProxyBuilder::from(self.calls(gate));
        let proxy = (self.callers()).fold(proxy, |proxy, (name, token)| proxy.caller(name, token));
        match self.file.proxy.hold {
            Some(SpanOrZero(hold)) => proxy.hold(hold),
            None => proxy,
        }
    }

    /// Single calls on `gate`, with the file's scope, repeat windows and `max_pending`.
    pub(crate) fn calls(&self, gate: GateBuilder) -> CallsBuilder {
        let table = &self.file.proxy;
        let usual = table
            .repeat_window
            .map_or_else(Repeats::default, |window| Repeats::within(window.0));
        let mut calls = Calls::builder(gate).repeats(usual);
        if let Some(scope) = &table.scope {
            calls = calls.scope(scope.get_ref());
        }
        if let Some(most) = table.max_pending {
            calls = calls.max_pending(most.get());
        }
        for (server, table) in &self.file.mcp {
            if table.follows_the_host()
                && let Ok(folder) = table.folder(&self.source)
            {
                let place = Digest::of(folder.as_os_str().as_encoded_bytes());
                for (tool, entry) in table.entries() {
                    calls = calls.place_of(entry.offered_name(server.get_ref(), tool), place);
                }
            }
        }
        let commands = self.file.tools.iter().map(|(name, tool)| {
            let repeats = (tool.repeat_window, tool.overwrites, tool.on_repeat);
            (name.get_ref().clone(), tool.effect, repeats)
        });
        let bridged = self.entries().map(|(name, _, tool)| {
            let repeats = (tool.repeat_window, tool.overwrites, tool.on_repeat);
            (name, tool.effect, repeats)
        });
        for (name, effect, (window, overwrites, on_repeat)) in commands.chain(bridged) {
            let mut repeats = match window {
                Some(SpanOrZero(window)) => Repeats::within(window),
                // A local mutation has duplicates only if it has a window of its own.
                None if effect == Effect::LocalMutation => continue,
                None => usual,
            };
            if overwrites {
                repeats = repeats.overwriting();
            }
            if on_repeat == OnRepeat::Run {
                repeats = repeats.ordinary();
            }
            calls = calls.repeats_of(name, repeats);
        }
        calls
    }

    /// The names beside its own under which a proxy may be reached over HTTP.
    pub fn allowed_hosts(&self) -> &[String] {
        &self.file.proxy.allowed_hosts
    }

    /// The settings in which it differs from `earlier`, of those that a proxy reads only when it starts.
    pub fn changes_that_need_a_restart(&self, earlier: &Self) -> Vec<&'static str> {
        let [now, before] = [self, earlier]
            .map(|config| toml::Value::Table(config.source.text().parse().unwrap_or_default()));
        let setting = |file, name: &str| name.split('.').try_fold(file, toml::Value::get);
        let names = ["db", "notify", "proxy.allowed_hosts", "proxy.token_env"];
        let changed = names
            .into_iter()
            .filter(|name| setting(&now, name) != setting(&before, name));
        changed.collect()
    }

    /// The proxy's token, if the config names a variable for it.
    pub fn proxy_access(&self) -> Result<Option<Access>, ConfigError> {
        let access = |name| {
            Access::token(&self.source.variable(name)?)
                .map_err(|error| self.source.error_at(name, error))
        };
        self.file.proxy.token_env.as_ref().map(access).transpose()
    }

    /// Whether a run that waits is to be shown on the desktop, if the file says.
    pub fn notifies_desktop(&self) -> Option<bool> {
        self.file.notify.desktop
    }

    /// The program that is told of a run that waits.
    pub fn notify_command(&self) -> Result<Option<Program>, ConfigError> {
        let table = &self.file.notify;
        let Some(command) = &table.command else {
            return Ok(None);
        };
        let program = command.to_program(&self.source.folder()?, &table.env, &table.inherit_env);
        Ok(Some(program))
    }
}
