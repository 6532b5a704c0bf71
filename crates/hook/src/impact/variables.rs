//! Commands that would show the model the value of a variable that holds a secret.

use stepgate_process::is_secret_name;
use url::Url;

use super::filters::{READERS, shows_only_names};
use super::{Examiner, Kind};
use crate::shell::{Command, GREP_VALUES, Stream, is_among};

/// Whether a variable of the environment holds a secret.
pub(crate) fn is_secret(name: &str, value: &str) -> bool {
    let has_password = || Url::parse(value).is_ok_and(|url| url.password().is_some());
    !value.is_empty() && (is_secret_name(name) || (value.contains('@') && has_password()))
}

impl Examiner<'_> {
    pub(super) fn variables_shown_by(&mut self, command: &Command) {
        let (program, options) = (command.program.as_str(), command.options(GREP_VALUES));
        let is_search = is_among(program, "grep egrep rg") && !options.has("v");
        let is_bare = command
            .args
            .iter()
            .all(|arg| is_among(&arg.text, "-p -0 -x"));
        let secrets = self
            .variables
            .iter()
            .filter(|(name, value)| is_secret(name, value));
        let mut secrets = Vec::from_iter(secrets.map(|(name, _)| name.clone()));
        let shown = match &command.stdin {
            Stream::Environment if shows_only_names(command) || program == "wc" => return,
            Stream::Environment if is_search && options.has("c q") => return,
            Stream::Environment if is_search => {
                let patterns = options.values("e").chain(options.operands.first());
                let sought =
                    patterns.flat_map(|it| it.text.split(|it: char| !it.is_alphanumeric()));
                let sought =
                    Vec::from_iter(sought.filter(|it| !it.is_empty()).map(str::to_lowercase));
                secrets.retain(|name| sought.iter().any(|it| name.to_lowercase().contains(it)));
                secrets
            }
            _ if command.is_captured => return,
            Stream::Environment => secrets,
            Stream::Text(text) if is_among(program, READERS) => secrets_in(text, &secrets),
            _ if is_bare && is_among(program, "env printenv set export declare") => secrets,
            _ if program == "printenv" => {
                let names = command.args.iter().map(|arg| format!("${} ", arg.text));
                secrets_in(&String::from_iter(names), &secrets)
            }
            _ if is_among(program, "echo printf") => {
                let unknown = command.args.iter().filter(|arg| !arg.is_exact());
                unknown
                    .flat_map(|arg| secrets_in(&arg.text, &secrets))
                    .collect()
            }
            _ => return,
        };
        for name in shown {
            self.note(Kind::RevealsVariables, name);
        }
    }
}

/// The secret variables whose values `text` stands for. One that is not `known` may come from a file that the
/// shell has loaded, and counts by its name.
fn secrets_in(text: &str, known: &[String]) -> Vec<String> {
    let names = text.split('$').skip(1).filter_map(|after| {
        let after = after.strip_prefix('{').unwrap_or(after);
        let end = after.find(|it: char| !(it.is_ascii_alphanumeric() || it == '_'));
        let (name, rest) = after.split_at(end.unwrap_or(after.len()));
        // `${NAME:+set}` says only whether there is a value.
        (!rest.starts_with(":+") && !rest.starts_with('+')).then(|| name.to_owned())
    });
    let is_shouted = |name: &str| !name.contains(char::is_lowercase);
    names
        .filter(|name| known.contains(name) || (is_shouted(name) && is_secret_name(name)))
        .collect()
}
