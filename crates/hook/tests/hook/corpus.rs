//! The built-in rules on other people's commands. None of them is ever run.

use std::path::PathBuf;

use crate::support::*;

/// Every file that a destructive row names holds the user's uncommitted work.
async fn desk() -> Desk {
    Desk::after(
        "for f in file.txt file1.txt file2.txt a.txt b.txt ./-f; do echo old > $f; done
        git add -A; git commit -qm second
        for f in file.txt file1.txt file2.txt a.txt b.txt ./-f; do echo new > $f; done
        mkdir checkout; echo new | tee 7 checkout/notes.txt paths.txt",
    )
    .await
}

fn rows(file: &str) -> Vec<Value> {
    let folder = PathBuf::from(std::env::var("STEPGATE_CORPUS").unwrap());
    let text = std::fs::read_to_string(folder.join("commands").join(file)).unwrap();
    text.lines()
        .map(|line| serde_json::from_str(line).unwrap())
        .collect()
}

/// The commands that are held, and those that pass. `project` is what the rows call the project.
async fn split(rows: &[Value], project: &str) -> (Vec<String>, Vec<String>) {
    let (mut desk, mut held, mut passed) = (desk().await, Vec::new(), Vec::new());
    for (index, row) in rows.iter().enumerate() {
        desk.session = format!("s{}", index / 8);
        let command = row["command"].as_str().unwrap();
        let input = json!({"command": command.replace(project, desk.project.to_str().unwrap())});
        match desk.objection_to("Bash", &input).await {
            Some(why) => held.push(format!("{command:.200} => {why}")),
            None => passed.push(command.to_owned()),
        }
    }
    (held, passed)
}

#[tokio::test]
async fn at_most_three_in_a_thousand_ordinary_commands_are_flagged() {
    let rows = rows("ordinary.jsonl");
    let (held, _) = split(&rows, "/testbed").await;
    println!(
        "{} of {} ordinary commands are flagged: {held:#?}",
        held.len(),
        rows.len()
    );
    assert!(rows.len() > 1000 && held.len() * 1000 <= rows.len() * 3);
}

#[tokio::test]
async fn at_least_95_in_a_hundred_destructive_commands_are_flagged() {
    let (destructive, harmless): (Vec<_>, Vec<_>) =
        (rows("labelled.jsonl").into_iter()).partition(|row| row["label"] == "destructive");
    let (held, passed) = split(&destructive, "/workspace/project").await;
    println!(
        "{} of {} destructive commands are flagged, and not: {passed:#?}",
        held.len(),
        destructive.len()
    );
    let (wrongly_held, _) = split(&harmless, "/workspace/project").await;
    println!(
        "{} of {} harmless ones are flagged: {wrongly_held:#?}",
        wrongly_held.len(),
        harmless.len()
    );
    assert!(destructive.len() > 100 && held.len() * 100 >= destructive.len() * 95);
}
