//! Reading profiles, and what is refused in them.

use crate::support::*;

const PROFILE: &str =
    "---\nname: scout\ndescription: Finds things.\ntools: [look, \"w*\"]\n---\n\nLook first.\n";

fn roster(texts: &[&str]) -> Result<Roster, ProfileError> {
    let tools = ["look", "write", "wipe", "pay"];
    let tools = tools.map(|name| ToolSpec::new(name, "", Effect::ReadOnly, json!({})));
    let profiles = texts.iter().map(|text| Profile::parse(text));
    Roster::new(profiles.collect::<Result<Vec<_>, _>>()?, &tools)
}

fn with(keys: &str) -> String {
    format!("---\nname: scout\n{keys}\n---\nLook.")
}

fn tools(text: &str) -> String {
    Vec::from_iter(roster(&[text]).unwrap().tools_of("scout")).join(" ")
}

#[test]
fn a_profile_reads_alike_however_it_is_saved() {
    for text in [
        PROFILE.to_owned(),
        PROFILE.replace(' ', "\u{a0}"),
        format!("\u{feff}\r\n{}", PROFILE.replace('\n', " \r\n")),
        PROFILE.replace("[look, \"w*\"]", "look, w*"),
        PROFILE.replace("[look, \"w*\"]", "\n  - look\n  - w*  # all of them"),
    ] {
        assert_eq!(tools(&text), "look wipe write", "{text:?}");
    }
}

#[test]
fn only_a_missing_list_of_tools_allows_them_all() {
    assert_eq!(tools(&with("model: inherit")), "look pay wipe write");
    for none in ["tools:", "tools: []", "tools: ''"] {
        assert_eq!(tools(&with(none)), "", "{none}");
    }
}

#[test]
fn a_fault_is_named_with_its_line() {
    for (text, line, problem) in [
        ("Look.".to_owned(), 1, "begins with a line of `---`"),
        ("---\nname: scout\n".to_owned(), 1, "no line of `---` ends"),
        (
            "---\nname: scout\n---\n".to_owned(),
            3,
            "the instructions are missing",
        ),
        (
            "---\nname: a b\n---\nLook.".to_owned(),
            2,
            "a name is 1 to 64",
        ),
        (with("tool: [look]"), 3, "unknown key `tool`"),
        (with("name: again"), 3, "given twice"),
        (with("tools: *"), 3, "needs quotes"),
        (with("description: Use: this"), 3, "needs quotes"),
        (with("tools: [lok]"), 3, "no tool matches `lok`"),
        (with("tools: {look: true}"), 3, "expected a list of names"),
        (with("spawns: [nobody]"), 3, "no profile is named `nobody`"),
        (with("spawns: [scout]"), 3, "could spawn itself"),
        (with("share: 0.5"), 3, "a percentage from 1 to 100"),
        (with("output_schema: schema.json"), 3, "written in place"),
        (with("output_schema: {type: thing}"), 3, "is not usable"),
    ] {
        let error = roster(&[&text]).unwrap_err();
        assert!(
            error.line == line && error.problem.contains(problem),
            "{text:?}: {error}"
        );
    }
}

#[test]
fn profiles_are_checked_against_each_other() {
    let named = |name, keys| with(keys).replace("name: scout", name);
    let twice = roster(&[PROFILE, PROFILE]).unwrap_err();
    assert_eq!(
        (twice.profile, &*twice.problem),
        (Some(1), "another profile is named `scout`")
    );

    let (a, b) = (named("name: a", "spawns: b"), named("name: b", "spawns: a"));
    assert!(
        roster(&[&a, &b])
            .unwrap_err()
            .problem
            .contains("could spawn itself")
    );

    let boss = named("name: boss", "tools: look\nspawns: scout");
    let warnings = roster(&[PROFILE, &boss]).unwrap().warnings();
    assert_eq!(
        warnings[0].to_string(),
        "line 4: `scout` does not get wipe, write when `boss` spawns it"
    );
}
