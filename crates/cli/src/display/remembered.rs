//! An approval that allows later calls.

use std::time::Duration;

use stepgate_core::{Error, Reader, Remembered, RunId, Timestamp};

use super::{Fields, roughly};
use crate::terminal::{self, Line, Tone};

pub(crate) fn entry(remembered: &Remembered, now: Timestamp) -> Vec<Line> {
    let mut fields = Fields::default();
    fields.one("allows", remembered.allows());
    fields.one("despite", remembered.answers());
    let place = match &remembered.conversation {
        Some(_) => "in the conversation of that run",
        None => "in every conversation",
    };
    let labels = remembered
        .labels
        .iter()
        .map(|(key, value)| format!(", with {key}={value}"));
    fields.one("where", format!("{place}{}", String::from_iter(labels)));
    // A minute more, so that what was just given for 30 days does not end in 29.
    let left = remembered.until.since(now) + Duration::from_secs(59);
    fields.one("ends", format!("in {}", roughly(left)));
    fields.one("given by", &remembered.by);
    let place = format!("  run {} · {}", remembered.run, remembered.approval);
    fields.under(Line::new(Tone::Strong, "Remembered").faint(place))
}

/// Shows the person what has just been remembered in `run`.
pub(crate) async fn tell_latest(reader: &Reader, run: &RunId) -> Result<(), Error> {
    let all = reader.remembered().await?;
    let latest = all.iter().rfind(|remembered| remembered.run == *run);
    terminal::tell(
        latest
            .into_iter()
            .flat_map(|it| entry(it, Timestamp::now())),
    );
    Ok(())
}
