//! Errors that quote the command line.

use stepgate_visible::is_hidden;

use crate::support::{Process, Project};

#[test]
fn whatever_is_wrong_with_an_argument_its_hidden_characters_are_spelled_out() {
    const HIDDEN: &str = "a\u{202e}\u{1b}[2J\r\nb";
    const SPELLED: &str = r"a\u202e\u001b[2J\r\nb";
    let project = Project::refunding().with_variable("CLICOLOR_FORCE", "1");
    for (command, start) in [
        ("", ""),
        ("show r1", ""),
        ("run", "--"),
        ("show", ""),
        ("runs --status", ""),
        ("runs --label", ""),
        ("runs", "--limit="),
        ("runs --older-than", ""),
        ("completions", ""),
        ("check -c", ""),
        ("runs --db", ""),
        ("serve --listen", ""),
    ] {
        let mut stepgate = project.command(command);
        let ended = Process::spawn(stepgate.arg(format!("{start}{HIDDEN}"))).finish();
        assert_ne!(ended.code, Some(0));
        let said = anstream::adapter::strip_str(&ended.stderr).to_string();
        assert!(said.contains(SPELLED), "{command}: {said}");
        assert!(!said.contains(|c| is_hidden(c) && c != '\n'), "{said:?}");
        assert!(!ended.stderr.contains("\u{1b}[2J"), "{:?}", ended.stderr);
    }
}
