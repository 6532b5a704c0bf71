//! Makes visible every character that a terminal or a browser would obey or hide, so that a person
//! who approves some text has seen all of it.
//!
//! ```
//! assert_eq!(stepgate_visible::escape("04\u{202e}"), r"04\u202e");
//! ```

use std::borrow::Cow;

use icu_properties::props::{DefaultIgnorableCodePoint, GeneralCategory};
use icu_properties::{CodePointMapData, CodePointSetData};

/// A symbol by category, which every font draws as nothing.
const BRAILLE_BLANK: char = '\u{2800}';

/// `text` on one line. The escapes are JSON's, so JSON text keeps its meaning.
pub fn escape(text: &str) -> Cow<'_, str> {
    if !text.contains(is_hidden) {
        return text.into();
    }
    let mut shown = String::with_capacity(text.len());
    for character in text.chars() {
        match character {
            '\n' => shown.push_str("\\n"),
            '\r' => shown.push_str("\\r"),
            '\t' => shown.push_str("\\t"),
            hidden if is_hidden(hidden) => {
                for unit in hidden.encode_utf16(&mut [0; 2]) {
                    shown.push_str(&format!("\\u{unit:04x}"));
                }
            }
            visible => shown.push(visible),
        }
    }
    shown.into()
}

/// Whether `character` is a control, changes the direction of text, or is drawn as nothing.
pub fn is_hidden(character: char) -> bool {
    use GeneralCategory::{
        Control, Format, LineSeparator, ParagraphSeparator, PrivateUse, Unassigned,
    };
    if character.is_ascii() {
        return character.is_ascii_control();
    }
    let category = CodePointMapData::<GeneralCategory>::new().get(character);
    matches!(
        category,
        Control | Format | LineSeparator | ParagraphSeparator | PrivateUse | Unassigned
    ) || CodePointSetData::new::<DefaultIgnorableCodePoint>().contains(character)
        || character == BRAILLE_BLANK
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn control_bidi_and_invisible_characters_are_spelled_out() {
        for (text, shown) in [
            ("\u{1b}[2J", r"\u001b[2J"),
            ("paid\rowed\n", r"paid\rowed\n"),
            ("\u{7f}\u{9b}", r"\u007f\u009b"),
            ("04\u{202e}\u{2066}", r"04\u202e\u2066"),
            ("a\u{200b}\u{feff}\u{ad}b", r"a\u200b\ufeff\u00adb"),
            (
                "\u{3164}\u{2800}\u{fe01}\u{2028}",
                r"\u3164\u2800\ufe01\u2028",
            ),
            ("\u{e0041}", r"\udb40\udc41"),
        ] {
            assert_eq!(escape(text), shown);
        }
    }

    #[test]
    fn writing_in_any_script_is_left_alone() {
        let text = "Grüße, 返金, استرداد, वापसी, e\u{301} 💸";
        assert_eq!(escape(text), text);
    }

    #[test]
    fn escaped_json_holds_the_same_value() {
        let every_character: String = ('\0'..=char::MAX).collect();
        let json = serde_json::to_string(&every_character).unwrap();
        let read: String = serde_json::from_str(&escape(&json)).unwrap();
        assert!(read == every_character);
    }
}
