//! Numbers as a reader wants them.

pub(super) const KIB: f64 = 1024.0;
pub(super) const MIB: f64 = 1024.0 * KIB;

/// Three significant digits, or from 100 up a whole number with its thousands set apart.
pub(super) fn number(value: f64) -> String {
    match value.abs() {
        ..9.995 => format!("{value:.2}"),
        ..99.95 => format!("{value:.1}"),
        _ => whole(value),
    }
}

pub(super) fn whole(value: f64) -> String {
    let mut text = format!("{:.0}", value.abs());
    for place in (1..text.len()).rev().skip(2).step_by(3) {
        text.insert(place, ',');
    }
    if value.round() < 0.0 {
        text.insert(0, '-');
    }
    text
}

pub(super) fn bytes(value: f64) -> String {
    match value {
        ..KIB => format!("{} B", whole(value)),
        ..MIB => format!("{} KiB", short(value / KIB)),
        _ => format!("{} MiB", short(value / MIB)),
    }
}

/// Like `number`, but 8 stays 8.
fn short(value: f64) -> String {
    if value.fract() == 0.0 {
        whole(value)
    } else {
        number(value)
    }
}
