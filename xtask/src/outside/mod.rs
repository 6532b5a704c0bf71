//! `cargo xtask outside`: Stepgate as it reaches someone who has no checkout.

mod clients;
mod ollama;
mod origin;
mod uses;

use anyhow::{Context, Result, bail};

use crate::packages::PackageCache;
use crate::workspace::Workspace;
use origin::{Origin, Supplier};

type Use = fn(&Supplier<'_>) -> Result<String>;

const USES: [(&str, Use); 6] = [
    ("core", uses::core_alone),
    ("calls", uses::single_calls),
    ("agent", uses::agent_on_a_provider),
    ("install", uses::installed_binary),
    ("python", clients::python),
    ("typescript", clients::typescript),
];

pub(crate) struct Options {
    is_locked: bool,
    uses: Vec<(&'static str, Use)>,
}

impl Options {
    pub(crate) fn parse(args: &[&str]) -> Result<Self> {
        let mut uses = Vec::new();
        for arg in args.iter().filter(|arg| **arg != "--latest") {
            match USES.iter().find(|(name, _)| name == arg) {
                Some(found) => uses.push(*found),
                None => bail!("`outside` does not take {arg}"),
            }
        }
        Ok(Self {
            is_locked: !args.contains(&"--latest"),
            uses: if uses.is_empty() { USES.to_vec() } else { uses },
        })
    }
}

pub(crate) fn run(options: &Options) -> Result<()> {
    let workspace = Workspace::find()?;
    let origins = [
        Origin::Packages(PackageCache::new(&workspace)?),
        Origin::repository(&workspace)?,
    ];
    for (name, try_out) in &options.uses {
        for origin in &origins {
            let supplier = Supplier {
                workspace: &workspace,
                origin,
                is_locked: options.is_locked,
            };
            let what = format!("{name}, from {origin}");
            eprintln!("Trying {what}");
            println!("{what}: {}", try_out(&supplier).context(what.clone())?);
        }
    }
    Ok(())
}
