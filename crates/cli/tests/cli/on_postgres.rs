//! The commands, with the runs on a server.

use serde_json::json;

use crate::serve::Served;
use crate::support::{Host, Process, Project, Upstream};

/// The test server's URL, with a schema that is new and a password to look for.
pub(crate) fn url() -> (String, String) {
    let url = std::env::var("STEPGATE_TEST_POSTGRES").unwrap();
    let mut url = url::Url::parse(&url).unwrap();
    let password = url.password().unwrap_or("never-asked-for").to_owned();
    url.set_password(Some(&password)).unwrap();
    url.query_pairs_mut().append_pair(
        "schema",
        &format!("test_{:016x}", getrandom::u64().unwrap()),
    );
    (url.into(), password)
}

#[test]
fn rival_processes_pay_once_and_no_command_prints_the_password() {
    let (project, (url, password)) = (Project::refunding(), url());
    let run = |args: &str, code| {
        let finished = project.run(&format!("{args} --db '{url}'")).exits(code);
        assert!(!format!("{finished:?}").contains(&password), "{finished:?}");
        finished
    };
    run("runs", 1).tells("there is no database at postgres://");
    run("check", 0).prints("postgres://");
    run("run --id r1 goal", 3);
    let hash = run("approvals --json", 0).json()[0]["hash"].take();
    run(&format!("approve r1 --hash {hash}"), 0);
    let rivals =
        [(); 4].map(|()| Process::spawn(project.command("resume r1").env("STEPGATE_DB", &url)));
    for rival in rivals.map(Process::finish) {
        assert!(matches!(rival.code, Some(0 | 4)), "{rival:?}");
    }

    assert_eq!(project.payments(), [40]);
    assert_eq!(run("show r1 --json", 0).json()["status"], "completed");
    for command in ["verify", "recheck", "events r1"] {
        run(command, 0);
    }
    assert!(!project.path("stepgate.db").exists());
}

#[test]
fn two_proxies_share_their_repeats() {
    let (upstream, project) = (Upstream::new(), Project::empty());
    project.write("stepgate.toml", format!("db = '{}'", url().0));
    let project = upstream.add_to(project, &upstream.command(""));
    project.edit(
        "stepgate.toml",
        "'local_mutation'",
        "'local_mutation'\nrepeat_window = '10m'",
    );
    let [mut one, mut other] = [(); 2].map(|()| Host::of(&project));

    one.expect("s_write", &json!({}), "did");
    other.expect("s_write", &json!({}), "DUPLICATE");
    project.run("verify").exits(0);
}

#[test]
fn a_copied_approval_is_spent_once_on_the_server_by_a_worker_that_is_woken_for_it() {
    let (project, (url, password)) = (Project::refunding().with("worker.poll = '1h'"), url());
    let there = |args: &str| Process::spawn(project.command(args).env("STEPGATE_DB", &url));
    project.start_waiting();
    let (hash, events) = (project.hash(), project.run("events r1 --json").stdout);
    project.run("copy --to other.db").exits(2);
    let copied = project
        .run(&format!("copy --to '{url}'"))
        .exits(0)
        .prints("1 open approval")
        .prints("Every chain is intact");
    let refused = project
        .run(&format!("approve r1 --hash {hash}"))
        .exits(1)
        .tells("have moved to postgres://");
    assert!(!format!("{copied:?}{refused:?}").contains(&password));
    project.run("worker").exits(1).tells("have moved");
    assert_eq!(there("events r1 --json").finish().stdout, events);

    let worker = there("worker");
    worker.expect("started");
    there(&format!("approve r1 --hash {hash}"))
        .finish()
        .exits(0);
    worker.expect("completed");
    project
        .run(&format!("copy --to '{url}'"))
        .exits(0)
        .prints("already been copied");
    assert_eq!(project.payments(), [40]);
    project
        .run("show r1")
        .exits(0)
        .prints("waiting")
        .tells("when they moved");
    project
        .run("check --against-open")
        .exits(1)
        .tells("not in this database");
    project
        .run(&format!("copy --undo --to '{url}'"))
        .exits(1)
        .tells("in both");
}

#[test]
fn a_run_is_started_and_approved_through_the_api() {
    let (project, (url, _)) = (Project::refunding(), url());
    let there = |args: &str| Process::spawn(project.command(args).env("STEPGATE_DB", &url));
    let server = Served::by(there("serve --listen 0"));
    let _worker = there("worker");
    server.refund();
    assert_eq!(project.payments(), [40]);
}

#[test]
fn rules_and_caps_see_whose_call_it_is() {
    let project = Project::empty();
    project.write("stepgate.toml", format!("db = '{}'\n", url().0));
    crate::callers::rules_and_caps_see_the_user_their_words_and_their_conversation(&project);
}
