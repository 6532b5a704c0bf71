//! `init`: a config to start from.

use std::fs::{self, File};
use std::io::{self, ErrorKind, Write};
use std::path::Path;

use serde_json::json;

use crate::context::Context;
use crate::display::next;
use crate::exit::{Exit, Failure, Result};
use crate::terminal::{self, Line, Tone};

const STARTER: &str = include_str!("starter.toml");

pub(super) fn run(context: &Context) -> Result<Exit> {
    let path = context.config_path();
    let name = path.display().to_string();
    write_new(path).map_err(|error| match error.kind() {
        ErrorKind::AlreadyExists => Failure::usage(format!("{name} already exists"))
            .with_help("edit it, or name another file with --config"),
        _ => Failure::error(format!("cannot write {name}: {error}")),
    })?;

    if context.json {
        terminal::print_json(&json!({"config": name}))?;
    } else {
        terminal::print([Line::new(Tone::Good, "Wrote ")
            .plain(name)
            .plain(". Set its [model] to one that you can reach.")])?;
        let commands = ["check", r#"run "Save a note with today's date""#];
        terminal::tell(next::lines(
            &commands.map(|rest| context.advice().command(rest)),
        ));
    }
    Ok(Exit::Done)
}

fn write_new(path: &Path) -> io::Result<()> {
    if let Some(folder) = path.parent() {
        fs::create_dir_all(folder)?;
    }
    File::create_new(path)?.write_all(STARTER.as_bytes())
}
