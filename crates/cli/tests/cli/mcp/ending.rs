//! How a proxy and its servers end.

use std::io::{BufRead, BufReader, Write};
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;

use rustix::process::{Pid, Signal, kill_process};
use serde_json::json;

use super::{proxied, proxied_by};
use crate::support::{Host, Project, Upstream, eventually};

/// The server is behind a launcher, ignores the end of its input, and takes a moment to clean up.
fn with_tidy_server() -> (Upstream, Project) {
    let upstream = Upstream::new();
    let helper =
        "(trap '' PIPE; trap 'sleep 0.2; touch tidied; exit' TERM; while :; do sleep 0.05; done) &";
    let project = proxied_by(&upstream, &upstream.command(helper), "");
    std::fs::remove_file(project.path("tidied")).unwrap();
    (upstream, project)
}

#[test]
fn a_server_gets_sigterm_and_time_to_clean_up_whether_the_proxy_ends_or_is_killed() {
    for is_killed in [false, true] {
        let (_upstream, project) = with_tidy_server();
        let mut host = Host::of(&project);
        host.expect("s_read", &json!({}), "did");
        if is_killed {
            drop(host);
            eventually(|| project.path("tidied").exists().then_some(()));
        } else {
            host.finish();
            assert!(project.path("tidied").exists());
        }
    }
}

#[test]
fn sigterm_ends_a_proxy_whose_stdin_is_a_socket_that_stays_open() {
    let (_upstream, project) = proxied("");
    let (mut host, served) = UnixStream::pair().unwrap();
    let stream = || OwnedFd::from(served.try_clone().unwrap());
    let mut proxy = project
        .command("proxy")
        .stdin(stream())
        .stdout(stream())
        .spawn()
        .unwrap();
    writeln!(host, r#"{{"jsonrpc":"2.0","id":1,"method":"ping"}}"#).unwrap();
    BufReader::new(&host).read_line(&mut String::new()).unwrap();

    kill_process(Pid::from_child(&proxy), Signal::TERM).unwrap();
    assert!(eventually(|| proxy.try_wait().unwrap()).success());
}
