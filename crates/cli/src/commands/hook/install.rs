//! `hook install` and `hook uninstall`.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf, absolute};

use clap::Args;
use serde_json::{Value, json};
use stepgate_hook::{Host, project_of};

use super::entries::{TIMEOUT, entries, hook_files};
use super::status::Report;
use crate::context::Context;
use crate::document::{Document, read_text, read_value};
use crate::exit::{Exit, Failure, Result};
use crate::own_program::own_program;
use crate::replace::replace;
use crate::terminal::{self, Line, Tone};

const UNEDITABLE: &str =
    "its `hooks` are not laid out as the host expects, so it was left as it is";

#[derive(Debug, Args)]
pub(crate) struct Place {
    /// claude, codex or gemini
    host: Host,
    /// Use this project's settings, and not your own
    #[arg(long)]
    project: bool,
}

impl Place {
    fn file(&self) -> Result<PathBuf> {
        let (host, variables) = (self.host, super::variables());
        let (folder, name) = if self.project {
            let project = project_of(&std::env::current_dir()?, &variables);
            (Some(host.folder_in(&project)), host.hook_files().last())
        } else {
            (host.home_folder(&variables), host.hook_files().first())
        };
        let file = folder.zip(name).map(|(folder, name)| folder.join(name));
        file.ok_or_else(super::no_home)
    }

    pub(super) async fn install(self, context: &Context) -> Result<Exit> {
        let (host, file) = (self.host, self.file()?);
        let command = command_line(host, context)?;
        // A hook under a config that cannot be read would deny every call.
        Report::of(host, context).await?;
        let is_changed = edit(&file, |document| {
            let wanted = host
                .events()
                .iter()
                .map(|(event, moment)| (*event, host.entry(*moment, &command, TIMEOUT)));
            let wanted = Vec::from_iter(wanted);
            let settings = document.value().ok()?;
            let found = entries(host, &settings);
            let is_there = |(event, entry): &(&str, Value)| {
                found
                    .iter()
                    .any(|it| it.event == *event && it.value == entry && it.matcher.is_none())
            };
            if found.len() == wanted.len() && wanted.iter().all(is_there) {
                return Some(());
            }
            remove_entries(host, document)?;
            for (event, entry) in wanted {
                document.push(
                    &["hooks".to_owned(), event.to_owned()],
                    &json!({"hooks": [entry]}),
                )?;
            }
            Some(())
        })?;
        let done = if is_changed {
            "Installed the hook in"
        } else {
            "The hook is already in"
        };
        let report = Report::of(host, context).await?;
        context.print(&report, || {
            let first = Line::new(Tone::Plain, format!("{done} {}.", file.display()));
            [first].into_iter().chain(report.next_steps())
        })?;
        Ok(Exit::Done)
    }

    pub(super) fn uninstall(self) -> Result<Exit> {
        let file = self.file()?;
        let is_changed =
            file.exists() && edit(&file, |document| remove_entries(self.host, document))?;
        terminal::remark(if is_changed {
            format!(
                "Removed the hook from {}. The record of its calls is kept.",
                file.display()
            )
        } else {
            format!("The hook is not in {}.", file.display())
        });
        for other in hook_files(self.host, &std::env::current_dir()?, &super::variables()) {
            if read_value(&other).is_ok_and(|settings| !entries(self.host, &settings).is_empty()) {
                terminal::remark(format!("It is still in {}.", other.display()));
            }
        }
        Ok(Exit::Done)
    }
}

/// A host may start in any folder and with any `PATH`, so every path in the command is absolute.
fn command_line(host: Host, context: &Context) -> Result<String> {
    let mut words = vec![own_program()?.display().to_string()];
    if context.names_a_config() {
        words.extend([
            "--config".to_owned(),
            absolute(context.config()?.path())?.display().to_string(),
        ]);
    }
    if context.names_a_database() {
        let database = context.database(None)?;
        let file = database.file().ok_or_else(|| {
            Failure::usage(
                "a database's URL may hold a password, and is not written to a host's settings",
            )
            .with_help("name it as `db` in the config")
        })?;
        words.extend(["--db".to_owned(), absolute(file)?.display().to_string()]);
    }
    words.extend(["hook", host.name()].map(str::to_owned));
    shlex::try_join(words.iter().map(String::as_str)).map_err(Failure::usage)
}

/// Removes Stepgate's entries, and each group or list that held nothing else.
fn remove_entries(host: Host, document: &mut Document) -> Option<()> {
    loop {
        let settings = document.value().ok()?;
        let Some(entry) = entries(host, &settings).pop() else {
            return Some(());
        };
        let groups = &settings["hooks"][entry.event];
        let is_alone = [
            groups[entry.group]["hooks"].as_array()?.len() == 1,
            groups.as_array()?.len() == 1,
            settings["hooks"].as_object()?.len() == 1,
        ];
        let place = [
            "hooks",
            entry.event,
            &entry.group.to_string(),
            "hooks",
            &entry.index.to_string(),
        ]
        .map(str::to_owned);
        let depth = [5, 3, 2, 1][is_alone.iter().take_while(|it| **it).count()];
        document.remove_at(&place[..depth])?;
    }
}

/// Changes the settings in `file`, and says whether they differ. A link is followed, and the mode is kept.
fn edit(file: &Path, change: impl FnOnce(&mut Document) -> Option<()>) -> Result<bool> {
    let file = &stepgate_text::follow_links(file).unwrap_or_else(|| file.to_owned());
    let before = if file.exists() {
        read_text(file)?
    } else {
        String::new()
    };
    let text = if before.trim().is_empty() {
        "{}\n"
    } else {
        &before
    };
    let mut document = Document::parse(text, file).map_err(|why| Failure::bad_file(file, why))?;
    change(&mut document).ok_or_else(|| Failure::bad_file(file, UNEDITABLE))?;
    let after = document.text();
    if after == text {
        return Ok(false);
    }
    fs::create_dir_all(file.with_file_name(""))?;
    let mode = file.metadata().map_or(0o600, |it| it.permissions().mode());
    replace(file, mode, |file| file.write_all(after.as_bytes()))?;
    Ok(true)
}
