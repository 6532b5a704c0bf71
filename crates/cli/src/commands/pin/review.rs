//! The table on a terminal: Enter accepts it, and a few commands read or change it first.

use stepgate_core::Effect;
use stepgate_mcp::{Definition, Entry};

use super::classify::{Choice, key_line, legend};
use super::person::{Person, is_yes};
use super::profile::{says_it_reads, says_it_writes};
use super::suggestion::{Basis, Suggestion};
use super::survey::{Listing, Survey};
use super::{diff, overview};
use crate::exit::Result;
use crate::terminal::{self, Line, Tone, prose, section};

/// New text is shown unasked if it takes no more than about a screen.
const SCREEN_LINES: usize = 40;
const QUESTION: &str = "Accept? [Enter, show NAME, set NAME CLASS, q]";

/// Shows everything to somebody who cannot ask for more.
pub(crate) fn report(surveys: &[Survey]) -> Vec<Line> {
    let parts = [overview::changes, overview::new_text, overview::table];
    parts.iter().flat_map(|part| part(surveys)).collect()
}

/// What a person says to the table.
#[derive(PartialEq, Eq)]
pub(crate) enum Answer {
    Accepted,
    Declined,
}

/// Shows the surveys, and lets the person change them.
pub(crate) async fn review(surveys: &mut [Survey], person: &mut Person) -> Result<Answer> {
    let new_text = overview::new_text(surveys);
    let columns = terminal::columns(std::io::stderr());
    let rows = |line: &Line| line.width().div_ceil(columns).max(1);
    let is_short = new_text.iter().map(rows).sum::<usize>() <= SCREEN_LINES;
    terminal::tell(overview::changes(surveys));
    if is_short {
        terminal::tell(new_text);
    }
    terminal::tell(overview::table(surveys));
    if !surveys.iter().any(Survey::has_news) {
        return Ok(Answer::Accepted);
    }
    if !is_short {
        let servers = Vec::from_iter(overview::servers_with_new_text(surveys)).join(", ");
        terminal::tell_after_gap([Line::new(Tone::Attention, "Type `show`").plain(format!(
            " to read what {servers} will tell your model. No profile has seen that text."
        ))]);
    }
    if suggestions(surveys).any(|it| is_hinted_read(it)) {
        terminal::remark(
            "Type `hints` to allow the unknown tools that their server marks as read-only.",
        );
    }
    person.discard_typed()?;
    while let Some(answer) = person.ask(QUESTION).await {
        if is_yes(&answer) {
            return Ok(Answer::Accepted);
        }
        terminal::tell(obey(&answer, surveys));
    }
    Ok(Answer::Declined)
}

/// Carries out a command, and returns what to show.
fn obey(command: &str, surveys: &mut [Survey]) -> Vec<Line> {
    match command.split_whitespace().collect::<Vec<_>>()[..] {
        ["show"] => overview::new_text(surveys),
        ["show", name] => show(name, surveys),
        ["set", name, class] => match Choice::parse(class) {
            Some(choice) => set(name, choice, surveys),
            None => legend(),
        },
        ["hints"] => {
            for suggestion in suggestions(surveys).filter(|it| is_hinted_read(it)) {
                suggestion.classify(Effect::ReadOnly);
            }
            overview::table(surveys)
        }
        _ => help(),
    }
}

fn help() -> Vec<Line> {
    let commands = [
        ("show          ", "the new text that no profile has seen"),
        (
            "show NAME     ",
            "the whole definition of a tool, or of a server's tools",
        ),
        (
            "hints         ",
            "make read_only the unknown tools whose servers say so",
        ),
        (
            "set NAME CLASS",
            "give a tool, or a server's tools, one of these classes:",
        ),
    ];
    let commands = commands.map(|(command, meaning)| key_line(command, meaning));
    let classes = legend().into_iter().map(|line| line.indented(2));
    commands.into_iter().chain(classes).collect()
}

fn show(name: &str, surveys: &[Survey]) -> Vec<Line> {
    let mut lines = Vec::new();
    for Listing {
        server,
        tools,
        instructions,
        ..
    } in surveys.iter().flat_map(|survey| &survey.listings)
    {
        let heading = |what: &str| Line::new(Tone::Strong, format!("{server}: {what}"));
        if let Some(text) = instructions.after.as_ref().filter(|_| name == server) {
            lines.extend(section(heading("instructions"), 2, prose(text)));
        }
        for tool in tools.iter().filter(|tool| is_named(name, server, tool)) {
            lines.extend(section(heading(tool.name()), 2, diff::whole(tool)));
        }
    }
    if lines.is_empty() {
        return no_such_name(name);
    }
    lines
}

fn set(name: &str, choice: Choice, surveys: &mut [Survey]) -> Vec<Line> {
    let (mut is_found, mut notes) = (false, Vec::new());
    for listing in surveys.iter_mut().flat_map(|survey| &mut survey.listings) {
        listing.suggestions.retain_mut(|suggestion| {
            if !is_named(name, &listing.server, &suggestion.tool) {
                return true;
            }
            is_found = true;
            let Choice::Class(effect) = choice else {
                listing.skipped.push(suggestion.tool.name().to_owned());
                return false;
            };
            if effect == Effect::ReadOnly && says_it_writes(&suggestion.tool) {
                let tool = suggestion.offered_name();
                let note = format!("The server of {tool} says that it changes something.");
                notes.push(Line::new(Tone::Attention, note));
            }
            suggestion.classify(effect);
            true
        });
    }
    if !is_found {
        return no_such_name(name);
    }
    [overview::table(surveys), notes].concat()
}

/// Whether `name` is that of the tool's server, the tool's own, or the one that it is offered under.
fn is_named(name: &str, server: &str, tool: &Definition) -> bool {
    let offered = Entry::new(Effect::ReadOnly).offered_name(server, tool.name());
    [server, tool.name(), &offered].contains(&name)
}

fn no_such_name(name: &str) -> Vec<Line> {
    let text = format!("The table has no tool or server `{name}`.");
    vec![Line::new(Tone::Attention, text)]
}

fn suggestions(surveys: &mut [Survey]) -> impl Iterator<Item = &mut Suggestion> {
    let listings = surveys.iter_mut().flat_map(|survey| &mut survey.listings);
    listings.flat_map(|listing| &mut listing.suggestions)
}

fn is_hinted_read(suggestion: &Suggestion) -> bool {
    suggestion.basis == Basis::Caution && says_it_reads(&suggestion.tool)
}
