//! Backslash escapes, as `printf`, `echo -e` and `$'…'` read them.

pub(super) fn unescape(text: &str) -> String {
    let (mut plain, mut rest) = (String::new(), text);
    while let Some((before, after)) = rest.split_once('\\') {
        plain += before;
        let (letter, length) = first_escape(after).unwrap_or(('\\', 0));
        plain.push(letter);
        rest = &after[length..];
    }
    plain + rest
}

/// What the escape at the start of `text` stands for, and how long it is.
fn first_escape(text: &str) -> Option<(char, usize)> {
    let number = |skip: usize, most: usize, radix: u32| {
        let digits = text[skip..].chars().take(most);
        let end = skip + digits.take_while(|digit| digit.is_digit(radix)).count();
        let code = u32::from_str_radix(&text[skip..end], radix).ok()?;
        Some((char::from_u32(code)?, end))
    };
    match text.chars().next()? {
        'n' => Some(('\n', 1)),
        't' => Some(('\t', 1)),
        'r' => Some(('\r', 1)),
        same @ ('\\' | '\'' | '"') => Some((same, 1)),
        'x' => number(1, 2, 16),
        'u' => number(1, 4, 16),
        'U' => number(1, 8, 16),
        _ => number(0, 3, 8),
    }
}
