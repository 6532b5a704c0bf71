//! A survey for a person to read: what has changed, the text that is new, and the table of classes.

use std::collections::BTreeSet;

use stepgate_core::{Effect, Outcome};
use stepgate_mcp::Definition;

use super::diff;
use super::suggestion::{Basis, Suggestion};
use super::survey::{Listing, Survey};
use crate::display::counted;
use crate::terminal::{self, Line, Tone, prose, section};

const EFFECTS: [Effect; 4] = [
    Effect::ReadOnly,
    Effect::LocalMutation,
    Effect::RemoteMutation,
    Effect::Destructive,
];
const MAX_COLUMNS: usize = 120;
/// Where the names of a row's tools begin.
const NAMES_COLUMN: usize = 27;

/// How tools and instructions that were pinned before differ now.
pub(super) fn changes(surveys: &[Survey]) -> Vec<Line> {
    by_server(surveys, |listing| {
        let instructions = &listing.instructions;
        let mut lines = Vec::new();
        if let Some(before) = &instructions.before
            && instructions.before != instructions.after
        {
            let after = instructions.after.as_deref().unwrap_or_default();
            lines.extend(diff::of_instructions(before, after));
        }
        lines.extend(listing.changes.iter().flat_map(diff::of_pinned_tool));
        lines
    })
}

/// All the text that is about to be pinned for the first time, except what a profile has seen word for word.
pub(super) fn new_text(surveys: &[Survey]) -> Vec<Line> {
    by_server(surveys, |listing| text_of(listing, new_tools(listing)))
}

/// As [`new_text`], without the tools that a person is about to be asked about.
pub(super) fn new_text_of_the_classified(surveys: &[Survey]) -> Vec<Line> {
    by_server(surveys, |listing| {
        let is_open = |tool: &Definition| listing.suggestions.iter().any(|it| it.tool == *tool);
        text_of(listing, new_tools(listing).filter(|tool| !is_open(tool)))
    })
}

/// The servers that [`new_text`] has anything of.
pub(super) fn servers_with_new_text(surveys: &[Survey]) -> BTreeSet<&str> {
    let has_any = |it: &&Listing| new_instructions(it).is_some() || new_tools(it).next().is_some();
    let listings = surveys.iter().flat_map(|survey| &survey.listings);
    listings.filter(has_any).map(|it| &*it.server).collect()
}

/// Each server, and under it the tools that get an entry, grouped by class.
pub(super) fn table(surveys: &[Survey]) -> Vec<Line> {
    let mut lines = Vec::new();
    let mut has_conditions = false;
    for survey in surveys {
        if surveys.len() > 1 && !survey.listings.is_empty() {
            lines.push(Line::new(Tone::Faint, survey.path.display()));
        }
        for listing in &survey.listings {
            lines.push(heading(listing));
            lines.extend(rows(listing));
            let mut suggestions = listing.suggestions.iter();
            has_conditions |= suggestions.any(|it| it.condition().is_some());
        }
    }
    if has_conditions {
        let legend =
            "* asks for some arguments, such as a sensitive file to change or a form to submit";
        lines.push(Line::new(Tone::Faint, legend));
    }
    lines
}

fn by_server(surveys: &[Survey], lines_of: impl Fn(&Listing) -> Vec<Line>) -> Vec<Line> {
    let mut all = Vec::new();
    for listing in surveys.iter().flat_map(|survey| &survey.listings) {
        let lines = lines_of(listing);
        if !lines.is_empty() {
            all.extend(section(Line::new(Tone::Strong, &listing.server), 2, lines));
            all.push(Line::default());
        }
    }
    all
}

fn text_of<'a>(listing: &Listing, tools: impl Iterator<Item = &'a Definition>) -> Vec<Line> {
    let mut lines = Vec::new();
    if let Some(text) = new_instructions(listing) {
        lines.extend(section(diff::new("instructions"), 4, prose(text)));
    }
    for tool in tools {
        lines.extend(section(diff::new(tool.name()), 4, diff::compact(tool)));
    }
    lines
}

fn new_instructions(listing: &Listing) -> Option<&str> {
    let text = listing.instructions.after.as_deref()?;
    let profile = listing.profile;
    let is_seen = profile.is_some_and(|profile| profile.has_seen_instructions(text));
    (listing.instructions.before.is_none() && !is_seen).then_some(text)
}

fn new_tools(listing: &Listing) -> impl Iterator<Item = &Definition> {
    let is_seen = |tool| listing.profile.is_some_and(|it| it.has_seen(tool));
    let new = listing.changes.iter().filter(|it| it.before.is_none());
    new.filter_map(|change| change.after.as_ref())
        .filter(move |tool| !is_seen(tool))
}

fn heading(listing: &Listing) -> Line {
    let is_first_pin = listing.changes.len() == listing.tools.len()
        && listing.changes.iter().all(|it| it.before.is_none());
    let state = match listing.change_count() {
        0 => "as they were pinned".to_owned(),
        _ if is_first_pin => "all new".to_owned(),
        count => counted(count, "change"),
    };
    let profile = listing.profile.map(|profile| profile.name);
    Line::new(Tone::Strong, &listing.server)
        .plain(format!(
            ": {}, {state}",
            counted(listing.tools.len(), "tool")
        ))
        .optional(Tone::Faint, "  profile: ", profile)
}

fn rows(listing: &Listing) -> Vec<Line> {
    let mut groups: Vec<(Group, Vec<String>)> = Vec::new();
    for suggestion in &listing.suggestions {
        let group = Group::of(suggestion);
        let mark = suggestion.condition().map_or("", |_| "*");
        let name = format!("{}{mark}", suggestion.tool.name());
        match groups.iter_mut().find(|(known, _)| *known == group) {
            Some((_, names)) => names.push(name),
            None => groups.push((group, vec![name])),
        }
    }
    groups.sort_by_key(|(group, _)| group.rank());

    let mut lines = Vec::new();
    for (group, mut names) in groups {
        if group.is_unknown {
            names.insert(0, "(no profile)".to_owned());
        }
        lines.extend(row(group.label(), &names));
    }
    if !listing.switched_off.is_empty() {
        let label = Line::new(Tone::Faint, "off     as in the host");
        lines.extend(row(label, &listing.switched_off));
    }
    if !listing.skipped.is_empty() {
        let label = Line::new(Tone::Faint, "off     skipped");
        lines.extend(row(label, &listing.skipped));
    }
    for (tool, why) in &listing.unusable {
        let label = Line::new(Tone::Bad, "cannot be offered");
        lines.extend(row(label, &[format!("{tool}: {why}")]));
    }
    lines
}

/// `label`, and beside it `names` on as many lines as they need.
fn row(label: Line, names: &[String]) -> Vec<Line> {
    let columns = terminal::columns(std::io::stdout()).min(MAX_COLUMNS);
    let label = label.indented(2);
    let gap = NAMES_COLUMN.saturating_sub(label.width() + 1);
    let mut line = label.plain(" ".repeat(gap));
    let mut lines = Vec::new();
    for name in names {
        let name = Line::new(Tone::Plain, name).indented(1);
        if line.width() >= NAMES_COLUMN && line.width() + name.width() > columns {
            lines.push(line);
            line = Line::default().indented(NAMES_COLUMN - 1);
        }
        line = line.join(name);
    }
    lines.push(line);
    lines
}

/// What the tools of one row have in common.
#[derive(PartialEq)]
struct Group {
    outcome: Outcome,
    effect: Effect,
    is_unknown: bool,
}

impl Group {
    fn of(suggestion: &Suggestion) -> Self {
        Self {
            outcome: suggestion.outcome(),
            effect: suggestion.effect(),
            is_unknown: suggestion.basis == Basis::Caution,
        }
    }

    fn rank(&self) -> impl Ord + use<> {
        let severity = EFFECTS.iter().position(|effect| *effect == self.effect);
        (self.is_unknown, self.outcome != Outcome::Allow, severity)
    }

    fn label(&self) -> Line {
        let (tone, verb) = match self.outcome {
            Outcome::Allow => (Tone::Good, "runs"),
            Outcome::RequireApproval => (Tone::Attention, "asks"),
            _ => (Tone::Bad, "denied"),
        };
        Line::new(tone, format!("{verb:8}")).faint(self.effect)
    }
}
