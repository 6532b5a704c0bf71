//! Which words of a host's entry are plainly no secret. Only those are copied into a config.
//!
//! A secret can have any shape, so this lists the shapes that are let through. A word that it
//! wrongly holds back costs one more variable.

use std::path::Path;

/// Flags that take no value, or one that is no secret.
const OPEN_FLAGS: [&str; 22] = [
    "--",
    "-i",
    "-m",
    "-y",
    "--dir",
    "--directory",
    "--from",
    "--host",
    "--init",
    "--log-level",
    "--package",
    "--path",
    "--port",
    "--quiet",
    "--read-only",
    "--repository",
    "--rm",
    "--root",
    "--stdio",
    "--transport",
    "--with",
    "--yes",
];
const SCRIPT_ENDINGS: [&str; 9] = [
    ".py", ".js", ".mjs", ".cjs", ".ts", ".sh", ".rb", ".php", ".jar",
];
const MAX_WORD_CHARS: usize = 16;
const MAX_NUMBER_DIGITS: usize = 5;

/// For each of `args`, whether it is harmless. The program runs in `folder`, and is given the
/// `variables` of these names.
pub(super) fn arguments(args: &[String], folder: &Path, variables: &[&str]) -> Vec<bool> {
    let mut place = Place::Operand;
    let judge = |arg: &String| {
        let (flag, value) = arg.split_once('=').unwrap_or((arg, ""));
        if is_flag(arg) {
            place = Place::after(arg);
            true
        } else if is_flag(flag) {
            place = Place::Operand;
            is_value(value, Place::after(flag), folder)
        } else if arg.starts_with('-') {
            place = Place::Guarded;
            false
        } else {
            let is_harmless = variables.contains(&arg.as_str()) || is_value(arg, place, folder);
            place = place.next();
            is_harmless
        }
    };
    args.iter().map(judge).collect()
}

/// Where a value stands, as the flag before it tells.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Place {
    Operand,
    /// Right after one of [`OPEN_FLAGS`].
    Open,
    /// Right after any other flag.
    Guarded,
    /// Further on from such a flag, which may take several values.
    Trailing,
}

impl Place {
    fn after(flag: &str) -> Self {
        match OPEN_FLAGS.contains(&flag) {
            true => Self::Open,
            false => Self::Guarded,
        }
    }

    fn next(self) -> Self {
        match self {
            Self::Operand | Self::Open => Self::Operand,
            Self::Guarded | Self::Trailing => Self::Trailing,
        }
    }
}

fn is_value(text: &str, place: Place, folder: &Path) -> bool {
    let is_name = || is_path(text) || is_package(text);
    let has_a_harmless_shape = match place {
        Place::Guarded => false,
        Place::Trailing => is_name(),
        Place::Operand => is_name() || is_word(text),
        Place::Open => is_name() || is_word(text) || text.split('.').all(is_number),
    };
    has_a_harmless_shape || text.is_empty() || is_url(text) || exists(text, folder)
}

pub(super) fn is_program(text: &str, folder: &Path) -> bool {
    reads_as_names(text, &['/', '.', '-', '_']) || exists(text, folder)
}

/// One with no login, query or fragment, and only words for a path.
pub(super) fn is_url(text: &str) -> bool {
    let Some((scheme, rest)) = text.split_once("://") else {
        return false;
    };
    let (authority, path) = rest.split_once('/').unwrap_or((rest, ""));
    let (host, port) = authority.split_once(':').unwrap_or((authority, "0"));
    let is_step = |step: &str| {
        step.is_empty() || is_word(step) || step.strip_prefix('v').is_some_and(is_number)
    };
    is_word(scheme)
        && reads_as_names(host, &['.', '-'])
        && is_number(port)
        && path.split('/').all(is_step)
}

pub(super) fn is_script(text: &str) -> bool {
    SCRIPT_ENDINGS.iter().any(|ending| text.ends_with(ending))
        && !text.starts_with('-')
        && !text.contains([' ', ':', '=', '@', '$'])
}

fn exists(text: &str, folder: &Path) -> bool {
    !text.contains("${") && folder.join(text).exists()
}

/// A short flag is one letter, since more may be its value, as in `-psecret`.
fn is_flag(text: &str) -> bool {
    match (text.strip_prefix("--"), text.as_bytes()) {
        (Some(name), _) => name.is_empty() || name.split(['-', '_']).all(is_word),
        (None, [b'-', letter]) => letter.is_ascii_alphabetic(),
        (None, _) => false,
    }
}

fn is_path(text: &str) -> bool {
    let is_rooted = ["/", "./", "../", "~/"]
        .iter()
        .any(|root| text.starts_with(root));
    (is_rooted || is_script(text))
        && reads_as_names(text.trim_start_matches('~'), &['/', '.', '-', '_'])
}

/// As in `@scope/name@1.2`, `mcp-server-git` and `ghcr.io/owner/mcp:latest`. One with no scope must
/// say that it is a server, or it could as well be a passphrase.
fn is_package(text: &str) -> bool {
    const JOINTS: [char; 4] = ['/', '.', '-', '_'];
    let is_scope = |scope: &str| {
        (scope.chars()).all(|c| c.is_ascii_lowercase() || c.is_ascii_digit() || c == '-')
    };
    let scoped = text.strip_prefix('@').and_then(|rest| rest.split_once('/'));
    let scoped = scoped.filter(|(scope, _)| is_scope(scope));
    let unscoped = scoped.map_or(text, |(_, rest)| rest);
    let (name, version) = (unscoped.split_once("=="))
        .or_else(|| unscoped.split_once(['@', ':']))
        .unwrap_or((unscoped, "latest"));
    let is_server = || {
        name.split(JOINTS)
            .any(|part| ["mcp", "server"].contains(&part))
    };
    (scoped.is_some() || is_server())
        && reads_as_names(name, &JOINTS)
        && (version == "latest" || (version.contains('.') && version.split('.').all(is_number)))
}

/// Whether all that stands between the `joints` is like `Users`, `python3` or `2026`.
fn reads_as_names(text: &str, joints: &[char]) -> bool {
    text.split(joints).all(|part| {
        let letters = part.trim_end_matches(|c: char| c.is_ascii_digit());
        let after_capital = letters.strip_prefix(|c: char| c.is_ascii_uppercase());
        let is_name = is_word(after_capital.unwrap_or(letters)) && part.len() - letters.len() <= 2;
        part.is_empty() || is_number(part) || is_name
    })
}

fn is_word(text: &str) -> bool {
    (1..=MAX_WORD_CHARS).contains(&text.len())
        && text.chars().all(|c| c.is_ascii_lowercase() || c == '-')
}

fn is_number(text: &str) -> bool {
    (1..=MAX_NUMBER_DIGITS).contains(&text.len()) && text.chars().all(|c| c.is_ascii_digit())
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The words of `line` that are held back.
    fn held(line: &str) -> Vec<String> {
        let args = shlex::split(line).unwrap();
        let verdicts = arguments(&args, Path::new("/nowhere"), &["API_KEY"]);
        let judged = args.into_iter().zip(verdicts);
        judged
            .filter(|(_, is_harmless)| !is_harmless)
            .map(|(arg, _)| arg)
            .collect()
    }

    #[test]
    fn the_usual_command_lines_are_copied_whole() {
        for line in [
            "-y @modelcontextprotocol/server-filesystem@2026.8.31 /Users/ann/Desktop ~/notes",
            "-y @upstash/context7-mcp@latest --transport=stdio --port 8080 ''",
            "run -i --rm -e API_KEY ghcr.io/github/github-mcp-server:1.2",
            "--directory /srv/weather run src/weather.py",
            "mcp-server-git==0.6.2 --repository ./repo",
            "mcp-remote https://mcp.example.com/v1/mcp --base http://127.0.0.1:8750",
        ] {
            assert_eq!(held(line), [""; 0], "{line}");
        }
    }

    #[test]
    fn whatever_is_not_plainly_harmless_is_held_back() {
        for line in [
            "root:hunter2@tcp(db:3306)/shop",
            "jdbc:sqlserver://db;user=sa;password=hunter2",
            "Server=db;Pwd=hunter2",
            "-e MYSQL_PWD=hunter2",
            r#"'{"apiKey":"hunter2","url":"https://x"}'"#,
            "-c 'API_KEY=hunter2 npx srv --url https://x'",
            "'/bin/srv hunter2'",
            "-phunter2",
            "-psecret",
            "-u me:hunter2",
            "server:1234",
            "--pat hunter2",
            "--pat secret",
            "--pat my-server-secret",
            "--pat /secret",
            "--pat=secret",
            "--pin 1234",
            "hunter2",
            "correct-horse-battery",
            "sk-abcdEFGHijklMNOPqrstUVWXyzab7",
            "/wJalrXUtnFEMI/K7MDENG",
            "https://me:secret@x",
            "https://x/mcp?k=secret",
            "https://x/hooks/hunter2",
            "https://a1b2c3d4.x/mcp",
            "${input:key}",
        ] {
            assert_eq!(held(line), [shlex::split(line).unwrap().pop().unwrap()]);
        }
        assert_eq!(held("--login ann secret"), ["ann", "secret"]);
    }
}
