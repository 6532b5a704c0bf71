//! Files as people write them, rightly and wrongly.

use crate::support::{Process, Project};

const MODEL: &str =
    "[model]\nprovider = 'openai'\nname = 'm'\nbase_url = 'http://127.0.0.1:9/v1'\n";
const TOOL: &str = "[tools.t]\ncommand = ['true']\neffect = 'read_only'\n";

/// Both `check` and `run` must refuse the project with these words, and leave no database.
#[track_caller]
fn assert_refused(project: &Project, words: &str) -> String {
    project.run("run goal").exits(2).tells(words);
    assert!(!project.path("stepgate.db").exists());
    project.run("check").exits(2).tells(words).stderr
}

#[track_caller]
fn check(config: &str, line: usize, cause: &str) -> String {
    let project = Project::empty();
    project.write("stepgate.toml", config);
    let told = assert_refused(&project, cause);
    assert!(
        told.contains(&format!("stepgate.toml, line {line}: ")),
        "{told}"
    );
    told
}

#[test]
fn an_unknown_key_gets_its_line_and_the_nearest_known_one() {
    check(
        "[limits]\n\nmax_step = 3",
        3,
        "unknown key `max_step`; did you mean `max_steps`?",
    );
    check("db = 'x'\r\n[modle]\r\n", 2, "did you mean `model`?");
    check(
        &format!("{TOOL}Timeout = '1s'"),
        4,
        "did you mean `timeout`?",
    );
    check(
        &format!("{MODEL}price = {{ input = 1, ouptut = 2 }}"),
        5,
        "did you mean `output`?",
    );
    for header in ["[server.operators.ana.diaz]", " [tools.files.read] # text"] {
        check(header, 1, "a name with a dot in it needs quotes");
    }
    assert!(!check("[limits.other]", 1, "the keys here are").contains("quotes"));
}

#[test]
fn a_setting_that_would_have_no_effect_is_refused() {
    check(
        "[mcp.fs]\nurl = 'https://a.example'\ninherit_env = ['A']",
        1,
        "apply only to a `command`",
    );
    check(
        "[model]\nprovider = 'claude'",
        2,
        "`openai`, `openai-responses`, `anthropic`, `ollama`, `scripted`, `replay`",
    );
    check(
        &format!("{MODEL}script = 'x'"),
        5,
        "`script` does not apply to the provider `openai`",
    );
}

#[test]
fn a_wrong_value_gets_its_line_and_the_cause() {
    check("\nlease_ttl = '200ms'", 2, "at least 1s");
    check("lease_ttl = 30", 1, "give it a unit");
    check("[limits]\nmax_cost = '0,50'", 2, "is not an amount");
    check("[limits]\nmax_steps = 0", 2, "a whole number above zero");
    check(
        "[policy]\ndestructive = 'ask'",
        2,
        "allow, require_approval, deny, abort",
    );
    check("[agent]\nname = 'a'\nname = 'b'", 3, "duplicate key");
    check("[agent]\nname = “a”", 2, "a curly quote");
    check("db\u{a0}= 'x'", 1, "an unusual space, U+00A0");
    check("[model]\nprovider = 'openai'", 2, "needs `name`");
    check(&format!("{MODEL}[limits]\nmax_cost = 1"), 6, "`price`");
    check("[tools.t]\ncommand = 'sh x.sh'", 2, "a list of strings");
    check("\n[tools.t]\ncommand = ['true']", 2, "missing key `effect`");
    check(
        &TOOL.replace("tools.t", "tools.'a b'"),
        1,
        "not a valid tool name",
    );
    check(
        &format!("{TOOL}schema = 'absent.json'"),
        4,
        "cannot read absent.json",
    );
    check(
        &format!("{TOOL}schema = {{ type = 'text' }}"),
        4,
        "is not usable",
    );
    check(
        &format!("{TOOL}schema = {{ '$ref' = 'other.json' }}"),
        4,
        "is not usable",
    );
}

#[test]
fn a_key_that_was_pasted_into_the_file_is_not_repeated() {
    for (setting, cause) in [
        ("api_key = 'sk-secret'", "did you mean `api_key_env`?"),
        (
            "api_key_env = 'sk-secret'",
            "the name of an environment variable",
        ),
        ("stream = 'sk-secret'", "found text, expected a boolean"),
    ] {
        assert!(!check(&format!("{MODEL}{setting}"), 5, cause).contains("secret"));
    }
    let pin = "[notify]\nenv = { PIN = 31415926 }";
    assert!(!check(pin, 2, "found a number").contains("31415926"));
}

#[test]
fn an_error_in_a_schema_or_a_script_points_into_that_file() {
    let project = Project::refunding().with(&format!("{TOOL}schema = 't.json'"));
    project.write(
        "t.json",
        "{\r\n\"type\": \"object\",\r\n\"type\": \"array\"}",
    );
    assert_refused(
        &project,
        r#"t.json, line 3: not valid JSON: the key "type" is repeated"#,
    );
    project.write("t.json", "{}");
    project.write("replies.toml", "[[reply]]\ncall = []");
    assert_refused(
        &project,
        "replies.toml, line 2: unknown key `call`; did you mean `calls`?",
    );
    project.write("replies.toml", b"[[reply]]\ntext = 'caf\xe9'");
    assert_refused(&project, "line 2 is not UTF-8");
}

#[test]
fn a_file_may_be_one_mebibyte_and_no_more() {
    for file in ["stepgate.toml", "replies.toml", "t.json"] {
        let project = Project::refunding().with(&format!("{TOOL}schema = 't.json'"));
        project.write("t.json", "{}");
        let text = project.read(file);
        let padded = text.clone() + &" ".repeat((1 << 20) - text.len());
        project.write(file, &padded);
        project.run("check").exits(0);
        project.write(file, padded + " ");
        assert_refused(&project, "limit of 1 MiB");
    }
}

#[test]
fn files_read_the_same_however_an_editor_saved_them() {
    let files = [
        (
            "stepgate.toml",
            format!(
                "[model]\nprovider = 'scripted'\nscript = 's.toml'\n{TOOL}schema = 't.json'\ndescription = '''\nOne\ntwo'''\n"
            ),
        ),
        ("s.toml", "[[reply]]\ntext = '''\nOne\ntwo'''\n".to_owned()),
        ("t.json", "{\n  \"type\": \"object\"\n}\n".to_owned()),
    ];
    let editors: [fn(&str) -> Vec<u8>; 4] = [
        |text| text.into(),
        |text| format!("\u{feff}{}", text.replace('\n', "\r\n")).into(),
        |text| text.replace(' ', "\t").into(),
        |text| {
            format!("\u{feff}{text}")
                .encode_utf16()
                .flat_map(u16::to_le_bytes)
                .collect()
        },
    ];
    for save in editors {
        let project = Project::empty();
        for (name, text) in &files {
            project.write(name, save(text));
        }
        let report = project.run("check --json").exits(0).json();
        assert_eq!(report["tools"][0]["description"], "One\ntwo");
        assert_eq!(report["tools"][0]["schema"]["type"], "object");
        assert_eq!(
            project.run("run goal --json").exits(0).json()["result"],
            "One\ntwo"
        );
    }
}

#[test]
fn check_warns_of_a_program_that_is_not_there() {
    let project = Project::empty();
    project.write("stepgate.toml", TOOL.replace("true", "./absent"));
    project
        .run("check")
        .exits(0)
        .tells("line 2: `./absent` is not found");
}

#[test]
fn the_flag_beats_the_variable_which_beats_the_config() {
    let project = Project::refunding().with("db = 'config.db'");
    let exist = || ["flag.db", "variable.db", "config.db"].map(|file| project.path(file).exists());
    let run =
        |args| Process::spawn(project.command(args).env("STEPGATE_DB", "variable.db")).finish();
    run("run goal --db flag.db")
        .exits(3)
        .tells("--db flag.db approve");
    assert_eq!(exist(), [true, false, false]);
    run("run goal").exits(3);
    assert_eq!(exist(), [true, true, false]);
    project.run("run goal").exits(3);
    assert_eq!(exist(), [true, true, true]);

    let refused = project
        .run("runs --db mysql://user:secret@127.0.0.1/runs")
        .exits(2);
    assert!(!refused.tells("postgres://").stderr.contains("secret"));
}

#[test]
fn a_project_may_be_reached_through_a_symbolic_link() {
    let project = Project::refunding().with("policy.remote_mutation = 'allow'");
    let elsewhere = Project::empty();
    std::os::unix::fs::symlink(project.path(""), elsewhere.path("my link")).unwrap();
    elsewhere
        .run("-c 'my link/stepgate.toml' run --id r1 goal")
        .exits(0);
    assert_eq!(project.show()["status"], "completed");
    assert_eq!(project.payments(), [40]);
}

#[test]
fn a_tool_gets_only_the_variables_that_it_is_given() {
    let project = Project::scripted(&[serde_json::json!({"calls": [{"tool": "t"}]})]).with(
        "[tools.t]\ncommand = ['sh', '-c', 'printf %s $SET-$PASSED-$OTHER-$USER$LOGNAME$SHELL$TERM']\neffect = 'read_only'\n\
         env = { SET = 'a' }\ninherit_env = ['PASSED']\nterminal = true",
    );
    let mut run = project.command("run goal");
    run.envs([
        ("USER", "d"),
        ("LOGNAME", "e"),
        ("SHELL", "f"),
        ("TERM", "g"),
    ]);
    Process::spawn(run.env("PASSED", "b").env("OTHER", "c"))
        .finish()
        .exits(0)
        .prints("a-b--defg\n");
}

#[test]
fn a_bad_label_is_refused_before_a_database_is_created() {
    let project = Project::refunding();
    project
        .run("run --label a+b=c Refund")
        .exits(2)
        .tells("label");
    assert!(!project.path("stepgate.db").exists());
}

#[test]
fn a_profile_is_refused_a_key_that_it_would_ignore() {
    let profile = "[models.small]\nprovider = 'ollama'\nname = 'm'\nmax_retries = 9";
    check(profile, 1, "`max_retries` applies only to [model]");
}
