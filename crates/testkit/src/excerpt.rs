//! Text from a model or a tool, made fit for one line of a report.

const SHOWN: usize = 120;

/// The first `max` bytes of `text`, with an ellipsis if there was more.
pub(crate) fn shorten(text: &str, max: usize) -> String {
    if text.len() <= max {
        return text.to_owned();
    }
    format!("{}…", &text[..text.floor_char_boundary(max)])
}

/// The start of `text`, as one line that no terminal obeys.
pub(crate) fn excerpt(text: &str) -> String {
    one_line(&shorten(text, SHOWN))
}

/// All of `text`, with line breaks and what is not printable spelled out.
pub(crate) fn one_line(text: &str) -> String {
    stepgate_visible::escape(text).into_owned()
}

/// Appends one step to a JSON Pointer.
pub(crate) fn push_step(pointer: &mut String, key: &str) {
    pointer.push('/');
    pointer.push_str(&key.replace('~', "~0").replace('/', "~1"));
}
