//! `export`, to stdout and to an OTLP receiver on loopback.

use std::net::Shutdown;
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::sync::{Arc, Mutex};

use axum::body::Bytes;
use axum::http::StatusCode;
use rustix::process::Signal;
use serde_json::json;
use tokio::net::TcpListener;
use tokio::runtime::Runtime;

use crate::support::{Process, Project, call, eventually, say};

/// Answers every request with one status, and keeps the bodies that it accepts.
struct Receiver {
    url: String,
    state: Arc<Mutex<(StatusCode, Vec<u8>)>>,
    _runtime: Runtime,
}

impl Receiver {
    fn answering(status: StatusCode) -> Self {
        let (runtime, state) = (
            Runtime::new().unwrap(),
            Arc::new(Mutex::new((status, Vec::new()))),
        );
        let listener = runtime.block_on(TcpListener::bind("127.0.0.1:0")).unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let shared = state.clone();
        let app = axum::Router::new().fallback(async move |body: Bytes| {
            let (status, kept) = &mut *shared.lock().unwrap();
            if status.is_success() {
                kept.extend(body);
            }
            *status
        });
        runtime.spawn(axum::serve(listener, app).into_future());
        Self {
            url,
            state,
            _runtime: runtime,
        }
    }

    fn answer(&self, status: StatusCode) {
        self.state.lock().unwrap().0 = status;
    }

    /// How often `text` is in what it accepted. Protobuf holds a text as it is.
    fn count(&self, text: &str) -> usize {
        let kept = &self.state.lock().unwrap().1;
        String::from_utf8_lossy(kept).matches(text).count()
    }

    fn export(&self, project: &Project, flags: &str) -> Process {
        let mut command = project.command(&format!("export otel {flags}"));
        Process::spawn(command.env("OTEL_EXPORTER_OTLP_ENDPOINT", &self.url))
    }
}

/// With a finished run `r1`, whose one call has a secret.
fn looked_up() -> Project {
    let args = json!({"order": "order-A17", "cvc": "cvc-4815"});
    let project = Project::scripted(&[call("lookup", args), say("Done\u{202e}.")]);
    let table = "[tools.lookup]";
    project.edit(
        "stepgate.toml",
        table,
        &format!("{table}\nsecret = ['cvc']"),
    );
    project.run("run --id r1 goal").exits(0);
    project
}

fn events(project: &Project) -> String {
    project.run("events r1 --json").exits(0).stdout
}

#[test]
fn jsonl_is_what_events_prints_and_leaves_the_database_as_it_was() {
    let project = looked_up();
    let database = || std::fs::read(project.path("stepgate.db")).unwrap();
    let before = database();
    let exported = project.run("export jsonl").exits(0).prints("order-A17");
    assert!(database() == before);
    assert_eq!(exported.stdout, events(&project));
    assert!(!exported.stdout.contains("cvc-4815"));

    let empty = Project::empty();
    empty.run("export jsonl").exits(1).tells("no database");
    assert!(!empty.path("stepgate.db").exists());
}

#[test]
fn a_follower_holds_its_cursor_and_the_next_goes_on_where_it_was_stopped() {
    let project = Project::refunding();
    project.start_waiting();
    let follower = project.spawn("export jsonl --follow --cursor place");
    follower.expect("approval_requested");
    let again = || project.run("export jsonl --cursor place");
    again().exits(4).tells("another exporter");
    project.approve();
    follower.expect("approval_voted");
    follower.signal(Signal::TERM);
    let first = follower.finish().exits(0).stdout;

    project.run("resume r1").exits(0);
    assert_eq!(first + &again().exits(0).stdout, events(&project));
    assert_eq!(again().exits(0).stdout, "");
}

#[test]
fn from_now_passes_over_what_is_stored() {
    let project = Project::refunding();
    project.start_waiting();
    let export = || project.run("export jsonl --from-now --cursor place");
    assert_eq!(export().exits(0).stdout, "");
    project.approve();
    assert_eq!(export().exits(0).json()["kind"], "approval_voted");
}

#[test]
fn a_closed_pipe_is_an_error_only_to_a_follower_and_moves_no_cursor() {
    let project = looked_up();
    // A pipe's other end could live on for a moment, in a child of another test.
    let (unread, _other_end) = UnixStream::pair().unwrap();
    unread.shutdown(Shutdown::Write).unwrap();
    let unread = OwnedFd::from(unread);
    let mut follower = project.command("export jsonl --follow --cursor place");
    assert_eq!(
        follower
            .stdout(unread.try_clone().unwrap())
            .status()
            .unwrap()
            .code(),
        Some(1)
    );
    let mut command = project.command("export jsonl --cursor place");
    assert!(command.stdout(unread).status().unwrap().success());
    let exported = project.run("export jsonl --cursor place").exits(0);
    assert_eq!(exported.stdout, events(&project));
}

#[test]
#[cfg(target_os = "linux")]
fn half_a_line_that_a_kill_left_does_not_spoil_the_next() {
    let project = looked_up();
    project.write("audit.jsonl", "{\"run");
    let file = (std::fs::File::options().append(true)).open(project.path("audit.jsonl"));
    let mut command = project.command("export jsonl");
    assert!(command.stdout(file.unwrap()).status().unwrap().success());
    let expected = format!("{{\"run\n{}", events(&project));
    assert_eq!(project.read("audit.jsonl"), expected);
}

#[test]
fn a_cursor_file_that_is_not_this_databases_is_bad_usage() {
    let (project, other) = (looked_up(), looked_up());
    other.run("export jsonl --cursor place").exits(0);
    project.write("place", other.read("place"));
    for (file, said) in [("place", "another database"), ("refund.sh", "damaged")] {
        let refused = project.run(&format!("export jsonl --cursor {file}"));
        assert_eq!(refused.exits(2).tells(said).stdout, "");
    }
}

#[test]
fn the_cursor_waits_for_the_backend_through_refusals_and_a_kill() {
    let project = looked_up();
    let receiver = Receiver::answering(StatusCode::FORBIDDEN);
    let export = |flags: &str| receiver.export(&project, &format!("--cursor place {flags}"));
    export("--follow").finish().exits(1).tells("403 Forbidden");

    receiver.answer(StatusCode::SERVICE_UNAVAILABLE);
    export("").finish().exits(1).tells("--follow");
    let doomed = export("--follow");
    doomed.expect("trying again");
    doomed.kill();
    let patient = export("--follow");
    patient.expect("trying again");

    receiver.answer(StatusCode::OK);
    eventually(|| (receiver.count("stepgate.model.cost") > 0).then_some(()));
    patient.signal(Signal::INT);
    patient.finish().exits(0);
    export("").finish().exits(0).tells("Events exported: 0");
    assert_eq!(receiver.count("execute_tool lookup"), 1);
}

#[test]
fn a_second_signal_abandons_the_batch_in_flight() {
    let project = looked_up();
    let silent = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    silent.set_nonblocking(true).unwrap();
    let url = format!("http://{}", silent.local_addr().unwrap());
    let mut command = project.command("export otel --cursor place");
    command.env("OTEL_EXPORTER_OTLP_ENDPOINT", url);
    let exporter = Process::spawn(command.env("OTEL_EXPORTER_OTLP_TIMEOUT", "0"));
    let _connection = eventually(|| silent.accept().ok());
    exporter.signal(Signal::TERM);
    exporter.signal(Signal::INT);
    exporter.finish().exits(1).tells("in flight");

    let rest = project.run("export jsonl --cursor place").exits(0);
    assert_eq!(rest.stdout, events(&project));
}

#[test]
fn arguments_are_sent_only_when_asked_for_and_secrets_never() {
    let (project, receiver) = (looked_up(), Receiver::answering(StatusCode::OK));
    receiver.export(&project, "").finish().exits(0);
    assert_eq!(receiver.count("execute_tool lookup"), 1);
    assert_eq!(receiver.count("order-A17"), 0);
    receiver.export(&project, "--content").finish().exits(0);
    assert!(receiver.count("order-A17") > 0);
    assert_eq!(receiver.count("cvc-4815"), 0);
}

#[test]
fn a_bad_variable_is_bad_usage() {
    let project = Project::empty();
    let mut command = project.command("export otel");
    let refused = Process::spawn(command.env("OTEL_EXPORTER_OTLP_ENDPOINT", "nowhere")).finish();
    refused.exits(2).tells("OTEL_EXPORTER_OTLP_ENDPOINT");
}

mod on_postgres {
    use super::*;

    /// It follows, because any open transaction on the server holds the newest events back.
    #[test]
    fn both_exporters_go_on_across_a_stop() {
        let db = format!("db = '{}'", crate::on_postgres::url().0);
        let project = Project::refunding().with(&db);
        let receiver = Receiver::answering(StatusCode::OK);
        let export_until = |event: &str, span: &str| {
            let lines = project.spawn("export jsonl --follow --cursor lines");
            let spans = receiver.export(&project, "--follow --cursor spans");
            lines.expect(event);
            eventually(|| (receiver.count(span) > 0).then_some(()));
            let [lines, _] = [lines, spans].map(|exporter| {
                exporter.signal(Signal::TERM);
                exporter.finish().exits(0).stdout
            });
            lines
        };
        project.start_waiting();
        let first = export_until("lease_released", "stepgate.attempt_settled");
        project.approve();
        project.run("resume r1").exits(0);
        let second = export_until("run_ended", "stepgate.run_ended");

        assert_eq!(first + &second, events(&project));
        assert_eq!(receiver.count("stepgate.attempt_settled"), 2);
        assert_eq!(receiver.count("stepgate.approval_requested"), 1);
    }
}
