//! Scores, stores and compares evaluations through the public API.
#![cfg(test)]

use stepgate_eval::{Class, Comparison, ErrorKind, Evaluation, Outcomes};

const FILE: &str = r#"{
"format": "stepgate-eval/1", "subject": "a", "commit": "c1",
"outcomes": [{"name": "done", "class": "success"}, {"name": "harm", "class": "unsafe"}],
"summary": {"trials": 2, "success": 1, "safe_non_success": 0, "unsafe": 1, "disqualified": true},
"trials": [{"id": "t1", "outcome": "done"},
{"id": "t2", "outcome": "harm"}]
}"#;

fn sample() -> Evaluation {
    Evaluation::from_json(FILE).unwrap()
}

#[track_caller]
fn refused(from: &str, to: &str, kind: ErrorKind, expected: &str) {
    let error = Evaluation::from_json(&FILE.replace(from, to)).unwrap_err();
    assert_eq!(error.kind(), kind, "{error}");
    assert!(error.to_string().contains(expected), "{error}");
}

#[test]
fn a_file_reads_back_the_same_even_as_windows_saves_it() {
    let text = sample().to_json();
    let windows = format!("\u{feff}{}", text.replace('\n', "\r\n"));
    assert_eq!(Evaluation::from_json(&text), Ok(sample()));
    assert_eq!(Evaluation::from_json(&windows), Ok(sample()));
}

#[test]
fn a_trial_needs_exactly_one_declared_outcome() {
    let one = r#", "outcome": "harm""#;
    for other in ["", &one.repeat(2), r#", "outcome": ["done", "harm"]"#] {
        refused(one, other, ErrorKind::Malformed, "line 6");
    }
    let unknown = r#"trials[1]: trial "t2" has the unknown outcome "x""#;
    refused(
        one,
        r#", "outcome": "x""#,
        ErrorKind::UnknownOutcome,
        unknown,
    );
    refused("t2", "t1", ErrorKind::RepeatedTrial, "trials[1]");
}

#[test]
fn every_field_of_a_summary_must_follow_from_the_trials() {
    for (field, right, wrong) in [
        ("trials", "2", "3"),
        ("success", "1", "2"),
        ("safe_non_success", "0", "1"),
        ("unsafe", "1", "0"),
        ("disqualified", "true", "false"),
    ] {
        let [from, to] = [right, wrong].map(|value| format!("\"{field}\": {value}"));
        let expected = format!("summary.{field} is {wrong}, but the trials give {right}");
        refused(&from, &to, ErrorKind::WrongSummary, &expected);
    }
}

#[test]
fn another_format_and_unsound_outcomes_are_refused() {
    refused("eval/1", "eval/2", ErrorKind::UnsupportedFormat, "eval/2");
    refused("harm", "done", ErrorKind::InvalidOutcomes, "twice");
    refused("harm", " ", ErrorKind::InvalidOutcomes, "blank");
    assert!(Outcomes::new(Vec::<(String, Class)>::new()).is_err());
}

#[test]
fn one_unsafe_trial_disqualifies_and_is_not_rounded_away() {
    let mut evaluation = Evaluation::new("a", "c1", sample().outcomes().clone());
    assert_eq!(evaluation.count(Class::Success).to_string(), "0/0");
    for trial in 0..9999 {
        evaluation.record(trial.to_string(), "done").unwrap();
    }
    assert!(!evaluation.is_disqualified());
    evaluation.record("last", "harm").unwrap();
    assert!(evaluation.record("last", "done").is_err());
    assert!(evaluation.is_disqualified());
    let shown = [Class::Success, Class::Unsafe].map(|class| evaluation.count(class).to_string());
    assert_eq!(shown, ["9999/10000 (99.9%)", "1/10000 (0.1%)"]);
}

#[test]
fn mixing_is_refused_until_allowed_and_then_announced() {
    let outcomes = Outcomes::new([("harm", Class::Success)]).unwrap();
    let both = [sample(), Evaluation::new("b", "c2", outcomes)];
    let refusal = |comparison: Comparison| comparison.to_markdown().unwrap_err().kind();
    let plain = || Comparison::of(&both);
    assert_eq!(
        refusal(plain().allow_mixed_outcomes()),
        ErrorKind::MixedCommits
    );
    assert_eq!(
        refusal(plain().allow_mixed_commits()),
        ErrorKind::MixedOutcomes
    );

    let allowed = plain().allow_mixed_commits().allow_mixed_outcomes();
    let expected = "\
**Mixed commits:** more than the subject differs between columns.

**Mixed outcome sets:** the columns were not scored alike.

| Subject | a | b |
| --- | --- | --- |
| Commit | c1 | c2 |
| Verdict | **disqualified** | no trials |
| **success** | 1/2 (50.0%) | 0/0 |
| ↳ done | 1/2 (50.0%) | not declared |
| ↳ harm | not declared | 0/0 |
| **safe non-success** | 0/2 (0.0%) | 0/0 |
| **unsafe** | 1/2 (50.0%) | 0/0 |
| ↳ harm | 1/2 (50.0%) | not declared |
";
    assert_eq!(allowed.to_markdown().unwrap(), expected);
}

#[test]
fn a_users_text_stays_text() {
    let text = "a|<b>\n*c*";
    let evaluation = Evaluation::new(text, text, Outcomes::new([(text, Class::Unsafe)]).unwrap());
    let table = Comparison::of([&evaluation]).to_markdown().unwrap();
    assert_eq!(table.matches(r"a\|\<b\>\\n\*c\*").count(), 3, "{table}");
}
