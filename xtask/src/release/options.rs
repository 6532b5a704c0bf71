//! The arguments of `release-check`.

use anyhow::{Result, bail, ensure};

use super::checks::CHECKS;
use super::in_tree::IN_TREE;

#[derive(Default)]
pub(crate) struct Options {
    pub(super) member: Option<String>,
    skipped: Vec<String>,
}

impl Options {
    pub(crate) fn parse(mut args: &[&str]) -> Result<Self> {
        let mut options = Self::default();
        loop {
            args = match args {
                [] => return Ok(options),
                ["--skip", names, rest @ ..] => {
                    names.split(',').try_for_each(|name| options.skip(name))?;
                    rest
                }
                ["--skip"] => bail!("--skip needs the name of a check"),
                [name, rest @ ..] if options.member.is_none() && !name.starts_with('-') => {
                    options.member = Some((*name).to_owned());
                    rest
                }
                [other, ..] => bail!("`release-check` does not take {other}"),
            };
        }
    }

    fn skip(&mut self, name: &str) -> Result<()> {
        let names: Vec<_> = CHECKS
            .iter()
            .map(|check| check.name)
            .chain(IN_TREE.map(|(name, _)| name))
            .collect();
        ensure!(
            names.contains(&name),
            "no check is named `{name}`. They are {}",
            names.join(", ")
        );
        self.skipped.push(name.to_owned());
        Ok(())
    }

    pub(super) fn skips(&self, name: &str) -> bool {
        self.skipped.iter().any(|skipped| skipped == name)
    }
}
