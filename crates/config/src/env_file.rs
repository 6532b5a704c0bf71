//! The variables in a host's `envFile`.
//!
//! Hosts take each value literally. The dotenv crates expand `$NAME`, which would change a password that
//! has a dollar sign, and they refuse a value that has a space.

/// Each assignment in `text`. Any other line is passed over, as hosts do.
pub(crate) fn variables(mut text: &str) -> Vec<(&str, String)> {
    let mut variables = Vec::new();
    while !text.is_empty() {
        let (line, mut after) = text.split_once('\n').unwrap_or((text, ""));
        let assignment = line.split_once('=');
        if let Some((name, plain)) = assignment.filter(|_| !line.trim_start().starts_with('#')) {
            let from_value = text[name.len() + 1..].trim_start_matches([' ', '\t']);
            let value = if let Some((value, rest)) = quoted(from_value) {
                after = rest.split_once('\n').map_or("", |(_, after)| after);
                value
            } else {
                plain.split('#').next().unwrap_or(plain).trim().to_owned()
            };
            let name = name.trim();
            variables.push((name.strip_prefix("export ").unwrap_or(name).trim(), value));
        }
        text = after;
    }
    variables
}

/// The value in the quotes that `text` begins with, which may span lines, and the text after it.
fn quoted(text: &str) -> Option<(String, &str)> {
    let quote = text.chars().next().filter(|c| "\"'`".contains(*c))?;
    let body = &text[1..];
    let mut ends = body.match_indices(quote).map(|(at, _)| at);
    let end = ends.find(|at| !body[..*at].ends_with('\\'))?;
    let mut value = body[..end].to_owned();
    if quote == '"' {
        value = value.replace("\\n", "\n").replace("\\r", "\r");
    }
    Some((value, &body[end + 1..]))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn values_are_taken_as_a_host_takes_them() {
        let text = "# A=no\nexport B = pa$$word # note\n\nC=two words\nD=\"a#b\\nc\" # note\nE='x\nF=y'\nodd\nG=";
        let expected = [
            ("B", "pa$$word"),
            ("C", "two words"),
            ("D", "a#b\nc"),
            ("E", "x\nF=y"),
            ("G", ""),
        ];
        let expected = expected.map(|(name, value)| (name, value.to_owned()));
        assert_eq!(variables(text), expected);
    }
}
