//! Clients that open a connection, and then send little or nothing.

use std::io::{Read, Write};
use std::net::TcpStream;
use std::process::Command;
use std::time::Duration;

use crate::support::{Process, Project, eventually};

/// Starts a command that may have 128 files open, and gives the address that it listens on.
fn short_of_files(project: &Project, args: &str) -> (Process, String) {
    let stepgate = project.command(args);
    let mut limited = Command::new("sh");
    limited
        .args(["-c", r#"ulimit -n 128 && exec "$@""#, "sh"])
        .arg(stepgate.get_program())
        .args(stepgate.get_args())
        .current_dir(project.path(""))
        .env_clear();
    let process = Process::spawn(&mut limited);
    let port: u16 = eventually(|| {
        let said = process.stderr();
        let (_, rest) = said.split_once("127.0.0.1:")?;
        rest[..rest.find(|c: char| !c.is_ascii_digit())?]
            .parse()
            .ok()
    });
    (process, format!("127.0.0.1:{port}"))
}

fn sending(address: &str, text: &str) -> TcpStream {
    let mut stream = TcpStream::connect(address).unwrap();
    stream.write_all(text.as_bytes()).unwrap();
    stream
}

/// All that comes before the server closes the connection.
fn answer(mut stream: TcpStream) -> String {
    stream
        .set_read_timeout(Some(Duration::from_secs(120)))
        .unwrap();
    let mut answer = String::new();
    stream.read_to_string(&mut answer).unwrap();
    answer
}

#[test]
fn slow_clients_keep_nobody_out_and_are_hung_up_on() {
    const HEALTH: &str = "GET /healthz HTTP/1.1\r\nHost: localhost\r\n";
    const HALF_A_BODY: &str =
        "POST /api/v1/webhooks/bot HTTP/1.1\r\nHost: localhost\r\nContent-Length: 9\r\n\r\n{";
    let project = Project::refunding();
    let servers =
        ["serve --listen 0", "worker --listen 0"].map(|args| short_of_files(&project, args));

    let mut lingering = Vec::new();
    for (_, address) in &servers {
        for slow in [HEALTH, HALF_A_BODY] {
            let crowd = Vec::from_iter((0..150).map(|_| sending(address, slow)));
            let mut prompt = sending(address, &format!("{HEALTH}\r\n"));
            prompt
                .set_read_timeout(Some(Duration::from_secs(120)))
                .unwrap();
            let mut status = [0; 12];
            prompt.read_exact(&mut status).unwrap();
            assert_eq!(&status, b"HTTP/1.1 200");
            // The newest of the crowd is still there, so nobody waited for it to time out.
            let newest = crowd.last().unwrap();
            newest.set_nonblocking(true).unwrap();
            assert!(slow != HEALTH || newest.peek(&mut [0]).is_err());
        }
        let idle = format!("{HEALTH}\r\n");
        lingering.push(["", HEALTH, &idle].map(|text| sending(address, text)));
    }
    for [silent, slow, idle] in lingering {
        assert_eq!([answer(silent), answer(slow)], ["", ""]);
        assert!(answer(idle).starts_with("HTTP/1.1 200"));
    }
}
