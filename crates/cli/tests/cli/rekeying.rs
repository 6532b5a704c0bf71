//! `rekey`.

use crate::support::Project;

fn with_keys() -> Project {
    Project::refunding()
        .with_variable("FIRST", "the first key, long enough")
        .with_variable("SECOND", "the second key, long enough")
}

#[test]
fn a_database_takes_a_key_and_then_another_and_its_checkpoints_hold() {
    let project = with_keys();
    project.run("run --id old goal").exits(3);
    project.run("cancel old").exits(0);
    project.start_waiting();
    project
        .run(&format!(
            "approve r1 --hash {} --remember tool --for 1d",
            project.hash()
        ))
        .exits(0);
    project.run("verify --checkpoint marks").exits(0);
    project.run("prune old").exits(0);
    project
        .run("rekey --from-none")
        .exits(2)
        .tells("audit_key_env");

    let project = project.with("audit_key_env = 'FIRST'");
    project.run("verify").exits(1);
    project
        .run("rekey --from-none")
        .exits(0)
        .prints("Put 1 run");
    project.run("resume r1").exits(0);
    project.run("verify --against marks").exits(0);

    project.edit("stepgate.toml", "'FIRST'", "'SECOND'");
    project
        .run("rekey --from-none")
        .exits(1)
        .prints("neither key");
    project
        .run("rekey --from-env FIRST")
        .exits(0)
        .prints("Put 1 run");
    project
        .run("rekey --from-env FIRST")
        .exits(0)
        .prints("Put 0 runs");
    project.run("run --id r2 goal").exits(0);
    project.run("verify --against marks").exits(0);
    assert_eq!(project.payments(), [40, 40]);

    project.edit("stepgate.toml", "'SECOND'", "'FIRST'");
    project.run("verify r1").exits(1);
}

#[test]
fn the_new_key_covers_the_old_events_and_nothing_that_is_written_without_it() {
    let project = with_keys();
    project.start_waiting();
    let unkeyed = project.read("stepgate.toml");
    project.write("unkeyed.toml", unkeyed);
    let project = project.with("audit_key_env = 'FIRST'");
    project.run("rekey --from-none").exits(0);

    let change = |from: &str, to: &str| {
        let sql = "UPDATE events SET payload = CAST(replace(CAST(payload AS TEXT), ?1, ?2) AS BLOB) WHERE position = 1";
        project.database().execute(sql, [from, to]).unwrap()
    };
    change("\"goal\":\"goal\"", "\"goal\":\"gaol\"");
    project.run("verify").exits(1);
    change("\"goal\":\"gaol\"", "\"goal\":\"goal\"");
    project.run("verify").exits(0);

    project
        .run(&format!(
            "-c unkeyed.toml approve r1 --hash {}",
            project.hash()
        ))
        .exits(0);
    project.run("resume r1").exits(1);
    assert!(project.payments().is_empty());
}

#[test]
fn no_key_is_skipped_and_no_server_starts_under_another() {
    let project = with_keys();
    project.start_waiting();
    let project = project.with("audit_key_env = 'FIRST'");
    project.run("rekey --from-none").exits(0);
    project.edit("stepgate.toml", "'FIRST'", "'SECOND'");
    project.run("rekey --from-none").exits(1);
    project
        .run("serve --listen 0")
        .exits(2)
        .tells("stepgate rekey");
}
