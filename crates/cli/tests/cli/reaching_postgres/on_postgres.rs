//! On the tests' server, whose certificate is signed by nobody that the system trusts.

use std::net::{TcpListener, TcpStream};
use std::process::Command;

use sqlx::{AssertSqlSafe, Connection, PgConnection, Row};
use url::Url;

use crate::on_postgres::url;
use crate::support::{Process, Project, eventually};

fn parameter(url: &Url, name: &str) -> String {
    let found = url.query_pairs().find(|(key, _)| key == name);
    found.unwrap().1.into_owned()
}

#[test]
fn a_server_is_verified_wherever_a_root_certificate_is_given() {
    let mut url = Url::parse(&url().0).unwrap();
    let (right, schema) = (parameter(&url, "sslrootcert"), parameter(&url, "schema"));
    let project = Project::refunding();
    let request = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=other -keyout key -out wrong";
    let mut openssl = Command::new("openssl");
    Process::spawn(
        openssl
            .args(request.split(' '))
            .current_dir(project.path("")),
    )
    .finish()
    .exits(0);
    project.write("right", std::fs::read(right).unwrap());
    project.write("home/.postgresql/root.crt", project.read("wrong"));

    for (query, variables, connects) in [
        ("sslmode=require", &[][..], true),
        ("sslmode=require&sslrootcert=right", &[], true),
        ("sslmode=require&sslrootcert=wrong", &[], false),
        ("sslrootcert=wrong", &[], false),
        ("sslrootcert=system", &[], false),
        ("sslrootcert=system", &[("PGSSLROOTCERT", "right")], false),
        ("sslrootcert=system", &[("SSL_CERT_FILE", "right")], true),
        ("", &[("PGSSLROOTCERT", "system")], false),
        (
            "",
            &[("PGSSLMODE", "require"), ("PGSSLROOTCERT", "wrong")],
            false,
        ),
        (
            "",
            &[("PGREQUIRESSL", "1"), ("PGSSLROOTCERT", "wrong")],
            false,
        ),
        ("sslmode=require", &[("HOME", "home")], false),
        ("", &[("PGCHANNELBINDING", "prefer")], true),
        ("", &[("PGCHANNELBINDING", "require")], false),
        ("sslmode=require&channel_binding=require", &[], false),
        (
            "sslmode=require&channel_binding=require",
            &[("SSL_CERT_FILE", "right")],
            true,
        ),
        ("sslmode=verify-ca&sslrootcert=right", &[], true),
        ("sslmode=verify-ca&sslrootcert=wrong", &[], false),
        ("ssl=true", &[("PGSSLROOTCERT", "wrong")], false),
        (
            "connect_timeout=10&target_session_attrs=read-write&gssencmode=disable",
            &[],
            true,
        ),
        (
            "pgbouncer=true&connection_limit=1&keepalives=1&supa=base-pooler.x",
            &[],
            true,
        ),
    ] {
        url.set_query(Some(&format!("schema={schema}&{query}")));
        let mut command = project.command(&format!("run --detach goal --db '{url}'"));
        let ended = Process::spawn(command.envs(variables.iter().copied())).finish();
        assert_eq!(
            ended.code == Some(0),
            connects,
            "{query} {variables:?}: {ended:?}"
        );
        assert!(
            connects || ended.stderr.contains("certificate"),
            "{ended:?}"
        );
    }
}

#[test]
fn of_several_hosts_the_first_that_answers_and_is_of_the_right_kind_is_used() {
    let (url, project) = (url().0, Project::refunding());
    let silent = TcpListener::bind("127.0.0.1:0").unwrap();
    let several = url.replacen(
        '@',
        &format!("@127.0.0.1:0,{},", silent.local_addr().unwrap()),
        1,
    );
    project
        .run(&format!(
            "run --detach goal --db '{several}&connect_timeout=2'"
        ))
        .exits(0);
    project
        .run(&format!("runs --db '{url}&target_session_attrs=standby'"))
        .exits(1)
        .tells("is not standby");
    let read_only =
        "target_session_attrs=read-write&options=-c%20default_transaction_read_only%3Don";
    project
        .run(&format!("runs --db '{url}&{read_only}'"))
        .exits(1)
        .tells("is not read-write");
}

#[tokio::test]
async fn a_command_says_which_server_it_waits_for_and_then_goes_on() {
    let url = url().0;
    let project = Project::refunding().with_variable("STEPGATE_DB", &url);
    project.run("run --detach --id r1 goal").exits(0);
    let schema = parameter(&url.parse().unwrap(), "schema");
    let mut holder = PgConnection::connect(&url).await.unwrap();
    // A stronger lock would take a transaction id, and so hold up the followers of other tests.
    let lock = format!("BEGIN; LOCK {schema}.runs IN EXCLUSIVE MODE");
    sqlx::raw_sql(AssertSqlSafe(lock))
        .execute(&mut holder)
        .await
        .unwrap();

    let waiting = project.spawn("cancel r1");
    waiting.expect(&format!("(schema {schema}), which is locked"));
    drop(holder);
    waiting.finish().exits(0);
}

mod behind_pgbouncer {
    use super::*;

    /// All of its clients share one session on the server. It gives its URL.
    fn pooler(project: &Project, server: &Url) -> (Process, String) {
        let address = TcpListener::bind("127.0.0.1:0")
            .unwrap()
            .local_addr()
            .unwrap();
        let settings = format!(
            "[databases]\napp = host={} port={} dbname={} user={} password={}\n\
             [pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {}\nunix_socket_dir =\n\
             auth_type = any\nserver_tls_sslmode = prefer\npool_mode = transaction\n\
             default_pool_size = 1\nignore_startup_parameters = extra_float_digits\n",
            server.host_str().unwrap(),
            server.port().unwrap_or(5432),
            &server.path()[1..],
            server.username(),
            server.password().unwrap(),
            address.port(),
        );
        project.write("pgbouncer.ini", settings);
        let mut command = Command::new("pgbouncer");
        command.env(
            "PATH",
            format!("{}:/usr/sbin", std::env::var("PATH").unwrap()),
        );
        if rustix::process::geteuid().is_root() {
            command.args(["--user", "nobody"]);
        }
        let pooler = Process::spawn(command.arg(project.path("pgbouncer.ini")));
        eventually(|| TcpStream::connect(address).ok());
        (pooler, format!("postgres://any@{address}/app"))
    }

    /// What another application finds on the session.
    #[tokio::main(flavor = "current_thread")]
    async fn session(url: &str) -> String {
        let state = "
            SELECT concat_ws(' ', pg_backend_pid(),
                (SELECT string_agg(name || '=' || setting, ' ' ORDER BY name) FROM pg_settings
                 WHERE name LIKE 'transaction%'
                    OR source = 'session' AND name NOT IN ('application_name', 'DateStyle', 'TimeZone')),
                (SELECT string_agg(name, ' ') FROM pg_prepared_statements),
                (SELECT string_agg(channel, ' ') FROM pg_listening_channels() AS channel),
                (SELECT count(*) FROM pg_locks WHERE locktype = 'advisory' AND pid = pg_backend_pid()))";
        let mut other = PgConnection::connect(url).await.unwrap();
        sqlx::raw_sql(state)
            .fetch_one(&mut other)
            .await
            .unwrap()
            .get(0)
    }

    #[test]
    fn the_commands_work_in_transaction_mode_and_leave_nothing_on_the_session() {
        let (project, server) = (Project::refunding(), Url::parse(&url().0).unwrap());
        let (_pooler, url) = pooler(&project, &server);
        let schema = parameter(&server, "schema");
        let project = project.with_variable("STEPGATE_DB", format!("{url}?schema={schema}"));
        let before = session(&url);

        project.run("runs").exits(1).tells("there is no database");
        assert_eq!(session(&url), before);
        project.start_waiting();
        let _worker = project.spawn("worker");
        project.approve();
        eventually(|| (project.show()["status"] == "completed").then_some(()));
        project.run("verify").exits(0);
        assert_eq!((project.payments(), session(&url)), (vec![40], before));
    }
}
