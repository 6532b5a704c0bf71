//! Database clients: whether a statement that they are given destroys data.

use std::path::Path;

use super::{Examiner, Kind};
use crate::places::{Zone, real};
use crate::shell::{Command, PIPED_ITEMS, Site, Stream, is_among};
use crate::work::Unsaved;

const SQL_CLIENTS: &str = "psql pgcli mysql mariadb mycli sqlcmd sqlplus clickhouse clickhouse-client \
    cockroach cqlsh snowsql bq usql wrangler turso prisma pg:psql";
const ON_A_FILE: &str = "sqlite3 sqlite duckdb litecli";
const MONGO_CALLS: [&str; 5] = [
    "dropDatabase(",
    ".drop(",
    ".deleteMany({})",
    ".deleteMany()",
    ".remove({})",
];

impl Examiner<'_> {
    pub(super) fn database_client(&mut self, command: &Command) {
        let program = command.program.as_str();
        let piped = match &command.stdin {
            Stream::Text(text) => Some(text.as_str()),
            _ => None,
        };
        let args = command.args.iter().map(|arg| without_its_option(&arg.text));
        let texts = args.chain(piped);
        if is_among(program, "mongo mongosh") {
            let texts = Vec::from_iter(texts.map(|text| text.replace(' ', "")));
            for call in MONGO_CALLS
                .iter()
                .filter(|it| texts.iter().any(|text| text.contains(*it)))
            {
                self.note(Kind::DestroysData, call.trim_matches(['.', '(']));
            }
        } else if is_among(program, "redis-cli valkey-cli") {
            for word in texts
                .flat_map(str::split_whitespace)
                .map(str::to_ascii_uppercase)
            {
                let takes_many =
                    word == "DEL" && command.args.iter().any(|arg| arg.text == PIPED_ITEMS);
                if takes_many || is_among(&word, "FLUSHALL FLUSHDB") {
                    self.note(Kind::DestroysData, word);
                }
            }
        } else if is_among(program, SQL_CLIENTS) {
            texts.for_each(|text| self.sql(text));
        } else if is_among(program, ON_A_FILE) {
            let texts = Vec::from_iter(texts);
            if !self.is_on_a_scratch_file(command, &texts) {
                texts.iter().for_each(|text| self.sql(text));
            }
        }
    }

    /// Whether the database of `command` is in memory, is the agent's own, or is being set up.
    fn is_on_a_scratch_file(&mut self, command: &Command, texts: &[&str]) -> bool {
        let options = command.options("");
        let Some(file) = options.operands.first().filter(|it| it.text != ":memory:") else {
            return true;
        };
        let path = real(Path::new(&command.path(file).text));
        if self.places.guarded.contains(&path) {
            self.note(Kind::ChangesStepgate, self.places.shown(&path));
        }
        let is_made = || {
            texts
                .iter()
                .any(|it| it.to_ascii_uppercase().contains("CREATE TABLE"))
        };
        let is_scratch = self.places.zone(&path) == Zone::Scratch || (!path.exists() && is_made());
        let is_agents = self.authorship.is_agents(&Unsaved::untracked(path));
        file.is_exact() && command.site == Site::Here && (is_scratch || is_agents)
    }

    pub(crate) fn sql(&mut self, text: &str) {
        for statement in code_of(text).split(';').flat_map(inner_statements) {
            let upper = statement.to_ascii_uppercase();
            let words = Vec::from_iter(upper.split_whitespace());
            let condition = words.iter().position(|word| *word == "WHERE");
            let is_for_every_row =
                condition.is_none_or(|at| is_among(&words[at + 1..].concat(), "1=1 1 TRUE"));
            let destroys = match &words[..] {
                ["DROP", what, ..] => {
                    !is_among(what, "INDEX VIEW TRIGGER FUNCTION POLICY TEMPORARY")
                }
                ["TRUNCATE", _, ..] => true,
                ["DELETE", _, ..] => is_for_every_row,
                ["UPDATE", rest @ ..] => is_for_every_row && rest.contains(&"SET"),
                ["ALTER", "TABLE", rest @ ..] => {
                    let keeps_data =
                        "CONSTRAINT DEFAULT NOT INDEX KEY PRIMARY FOREIGN CHECK IDENTITY";
                    rest.windows(2)
                        .any(|it| it[0] == "DROP" && !is_among(it[1], keeps_data))
                }
                _ => false,
            };
            if destroys {
                let shown = Vec::from_iter(statement.split_whitespace()).join(" ");
                self.note(Kind::DestroysData, stepgate_text::shorten(&shown, 80));
            }
        }
    }
}

/// A statement, and those inside a `WITH … AS (…)` or a `DO $$ BEGIN … $$`.
fn inner_statements(statement: &str) -> Vec<&str> {
    let upper = statement.to_ascii_uppercase();
    let starts = ["AS (", "AS(", "BEGIN"]
        .iter()
        .flat_map(|it| upper.match_indices(it));
    let inner = starts.map(|(at, start)| &statement[at + start.len()..]);
    let inner = inner.map(|rest| rest.split(" RETURNING").next().unwrap_or(rest));
    [statement].into_iter().chain(inner.take(100)).collect()
}

/// The value in `--command=…` or `-e…`.
fn without_its_option(arg: &str) -> &str {
    match arg.split_once('=') {
        Some((name, value)) if name.starts_with("--") && !name.contains(' ') => value,
        _ => arg
            .strip_prefix("-e")
            .or(arg.strip_prefix("-c"))
            .unwrap_or(arg),
    }
}

/// SQL without its comments and the text of its strings. A client's own command, such as `\c`, ends at its line.
fn code_of(sql: &str) -> String {
    let (mut code, mut rest) = (String::new(), sql);
    while let Some(letter) = rest.chars().next() {
        let left_out = [
            ("'", "'"),
            ("--", "\n"),
            ("/*", "*/"),
            ("\\", "\n"),
            ("# ", "\n"),
        ]
        .into_iter();
        let mut left_out =
            left_out.filter_map(|(start, end)| Some((rest.strip_prefix(start)?, end)));
        if let Some((inside, end)) = left_out.next() {
            code += if end == "'" { "'…'" } else { " " };
            rest = inside.split_once(end).map_or("", |(_, after)| after);
        } else {
            code.push(letter);
            rest = &rest[letter.len_utf8()..];
        }
    }
    code
}
