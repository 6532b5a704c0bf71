//! `token`: a credential for an operator, and the lines of config that admit it.

use std::os::unix::fs::MetadataExt;
use std::path::Path;

use clap::{Args, ValueEnum};
use serde_json::json;
use stepgate_core::Approvers;
use stepgate_server::Token;
use stepgate_server::webhook::Secret;

use super::flags::{check_labels, label};
use crate::context::Context;
use crate::exit::{Exit, Failure, Result};
use crate::terminal::{self, prose};

#[derive(Debug, Args)]
pub(super) struct NewToken {
    /// The name that their decisions are recorded under
    #[arg(required_unless_present = "webhook")]
    name: Option<String>,
    /// What they may do
    #[arg(long, value_enum, default_value_t = Role::Approver)]
    role: Role,
    /// Let them see only runs with this label; may be repeated
    #[arg(long, value_name = "KEY=VALUE", value_parser = label)]
    label: Vec<(String, String)>,
    /// Print a secret for signing webhooks instead
    #[arg(long, conflicts_with_all = ["name", "role", "label"])]
    webhook: bool,
}

#[derive(Clone, Copy, Debug, ValueEnum, serde::Serialize)]
#[serde(rename_all = "lowercase")]
enum Role {
    /// Asks about the calls that it runs itself, and decides nothing
    Caller,
    /// Reads
    Viewer,
    /// Also decides and replies
    Approver,
    /// Also starts, steers, pauses and cancels
    Admin,
}

impl NewToken {
    pub(super) fn run(self, context: &Context) -> Result<Exit> {
        let Some(name) = self.name else {
            let secret = Secret::generate()?.expose();
            context.print(&json!({"secret": secret}), || prose(&secret))?;
            return Ok(Exit::Done);
        };
        Approvers::check_name(&name)?;
        check_labels(&self.label)?;
        if would_repeat_a_table(context, &name) {
            let help = "remove their entry from the config, which revokes the old token, and run this again";
            return Err(
                Failure::usage(format!("the config already has the operator {name}"))
                    .with_help(help),
            );
        }
        let token = Token::generate()?;
        let mut table = format!(
            "\n[server.operators.{}]\nrole = {}\ntoken_sha256 = \"{}\"\n",
            key(&name),
            json!(self.role),
            token.digest()
        );
        if !self.label.is_empty() {
            let labels = std::collections::BTreeMap::from_iter(self.label);
            let pairs: Vec<_> = labels
                .iter()
                .map(|(name, value)| format!("{} = {}", key(name), quoted(value)))
                .collect();
            table += &format!("labels = {{ {} }}\n", pairs.join(", "));
        }
        if context.json {
            terminal::print_json(
                &json!({"token": token.expose(), "token_sha256": token.digest(), "config": table}),
            )?;
        } else {
            terminal::remark(format!(
                "The token of {name}, which is shown only now: {}",
                token.expose()
            ));
            terminal::remark(
                "Put this in the config, replacing any earlier entry with that name. A running `serve` picks it up:",
            );
            terminal::print_verbatim(&table)?;
        }
        Ok(Exit::Done)
    }
}

/// Whether the output is being added to a config that has `name`, and would make that unusable.
fn would_repeat_a_table(context: &Context, name: &str) -> bool {
    let file = |path: &Path| std::fs::metadata(path).ok().map(|it| (it.dev(), it.ino()));
    file(Path::new("/dev/stdout")) == file(&context.config_path())
        && context
            .config()
            .is_ok_and(|config| config.has_operator(name))
}

fn key(name: &str) -> String {
    let is_bare = |c: char| c.is_ascii_alphanumeric() || "-_".contains(c);
    if name.chars().all(is_bare) {
        name.to_owned()
    } else {
        quoted(name)
    }
}

/// A TOML string with nothing in it that a terminal would obey.
fn quoted(text: &str) -> String {
    let escaped = text.chars().map(|c| match c {
        '"' | '\\' => format!("\\{c}"),
        c if stepgate_visible::is_hidden(c) => format!("\\U{:08x}", u32::from(c)),
        c => c.to_string(),
    });
    format!("\"{}\"", String::from_iter(escaped))
}
