//! A notice as a message for a Slack incoming webhook.
//!
//! What a model or a user wrote goes only into `plain_text`, in which Slack makes no link and no mention of it.

use serde_json::{Value, json};
use stepgate_core::{ApprovalView, Approvers, Json};
use stepgate_view::{Brief, Change, Field, Shown, Source};

use super::{Notice, Topic};

const FIELDS: usize = 6;
/// Escaping makes a text up to five times as long, and Slack takes 3,000 characters in a section.
const LINE_CHARS: usize = 90;
const TEXT_CHARS: usize = 500;

pub(super) fn message(notice: &Notice) -> Value {
    let (data, source) = (&notice.data, Source::of(&notice.data.run));
    let (run, approval) = (&data.run, data.approval.as_ref());
    let is_unknown = approval.is_some_and(ApprovalView::is_interruption);
    let title = match notice.topic {
        Topic::Reminder if is_unknown => "Reminder: an outcome is still unknown",
        Topic::Reminder => "Reminder: an approval is still waiting",
        Topic::Waiting if is_unknown => "An outcome is unknown",
        Topic::Waiting if approval.is_some() => "An approval is waiting",
        Topic::Waiting => "The agent has a question",
        Topic::Paused => "A run has paused",
        Topic::Ended => "A run has ended",
        Topic::Decided => "An approval was decided",
    };
    let subject = approval
        .and_then(|it| it.tool.as_deref())
        .unwrap_or(&run.goal);
    let user = source
        .user
        .map(|name| format!(", for {name}"))
        .unwrap_or_default();
    let texts = [
        Some(plain(
            &format!("{subject} (from {}{user})", source.host),
            TEXT_CHARS,
        )),
        approval.map(|it| arguments(&it.args)),
        approval
            .and_then(Brief::reason_for)
            .map(|it| plain(&it, TEXT_CHARS)),
        approval
            .filter(|it| it.approvers != Approvers::default() && notice.topic != Topic::Decided)
            .and_then(|it| it.approvers.still_needed(&it.votes))
            .map(|who| plain(&format!("It needs {who}."), TEXT_CHARS)),
        data.question.as_ref().map(|it| plain(&it.text, TEXT_CHARS)),
        run.reason.map(|it| it.as_str().replace('_', " ")),
    ];
    let section =
        |kind, text: String| json!({"type": "section", "text": {"type": kind, "text": text}});
    let mut blocks = vec![section("mrkdwn", format!("*{title}*"))];
    blocks.extend(
        texts
            .into_iter()
            .flatten()
            .filter(|it| !it.is_empty())
            .map(|it| section("plain_text", it)),
    );
    let link = format!("<{}|Open it in Stepgate>", data.url);
    blocks.push(section("mrkdwn", link.clone()));
    // A tool that can be approved has a plain name. `text` is what a phone shows, and may have markup.
    let tool = approval
        .and_then(|it| it.tool.as_deref())
        .map(|name| format!(": `{name}`"))
        .unwrap_or_default();
    json!({"text": format!("{title}{tool}. {link}"), "blocks": blocks, "unfurl_links": false, "unfurl_media": false})
}

fn arguments(args: &Json) -> String {
    let fields = Field::all_of(args, &Json::null());
    let line = |Field { name, shown }: &Field| match shown {
        Shown::Short(value) | Shown::Data(value) => format!("{name}: {value}"),
        Shown::Text(text) | Shown::Code(text) => format!("{name}: {}", text.replace('\n', " ⏎ ")),
        Shown::Diff { new_name, lines } => {
            let first = |wanted| {
                lines
                    .iter()
                    .find(|(change, _)| *change == wanted)
                    .map_or("", |(_, line)| line.trim())
            };
            format!(
                "{name} → {new_name}: {:.30} → {}",
                first(Change::Removed),
                first(Change::Added)
            )
        }
        Shown::Parts(parts) => format!("{name}: a list of {}, too long to show here", parts.len()),
    };
    let mut lines = Vec::from_iter(
        fields
            .iter()
            .take(FIELDS)
            .map(|it| plain(&line(it), LINE_CHARS)),
    );
    lines.extend((fields.len() > FIELDS).then(|| format!("and {} more", fields.len() - FIELDS)));
    lines.join("\n")
}

/// The start of `text`, on one line, with hidden characters spelled out and Slack's own escaped.
fn plain(text: &str, chars: usize) -> String {
    let start = stepgate_visible::escape(&text[..text.floor_char_boundary(4 * chars + 4)]);
    let mut shown = String::from_iter(start.chars().take(chars));
    shown.extend((shown.len() < start.len()).then_some('…'));
    shown
        .replace('&', "&amp;")
        .replace('<', "&lt;")
        .replace('>', "&gt;")
}
