//! A little of `cargo xtask torture`, and proof that its audit can fail.

use std::fs;
use std::path::Path;
use std::process::Command;

/// Whether it passed, and all that it printed.
fn torture(args: &str, folder: &Path) -> (bool, String) {
    let mut command = Command::new(env!("CARGO_BIN_EXE_torture"));
    let output = command.args(args.split(' ')).arg(folder).output().unwrap();
    let printed = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
    (output.status.success(), printed)
}

fn passes(args: &str, expected: &str) -> tempfile::TempDir {
    let folder = tempfile::tempdir().unwrap();
    let (passed, printed) = torture(&format!("{args} --seed 1 --keep"), folder.path());
    assert!(
        passed && printed.contains(expected) && printed.contains(": 0 faults"),
        "{printed}"
    );
    folder
}

#[test]
fn the_promises_hold_through_kills() {
    passes("--kills 40 --fills 0", "40 SIGKILLs of live processes");
}

#[test]
fn the_promises_hold_through_a_full_disk() {
    passes("--kills 0 --fills 6", "6 full disks");
}

#[test]
fn each_key_gets_one_go_though_callers_vanish_and_their_servers_are_killed() {
    passes("--callers 20", "20 SIGKILLs of 2 servers");
}

mod own_server {
    #[test]
    fn each_key_gets_one_go_on_postgresql_too() {
        super::passes("--callers 20 --postgres", "20 SIGKILLs of 2 servers");
    }

    #[test]
    fn the_promises_hold_in_a_fleet_whose_workers_connections_and_server_are_struck() {
        super::passes(
            "--postgres --runs 200",
            "2 SIGKILLs, 2 SIGSTOPs past the lease",
        );
    }
}

#[test]
fn the_audit_catches_each_way_of_doctoring_a_trial_that_passed() {
    let folder = passes("--kills 0 --fills 6 --method rlimit", "by RLIMIT_FSIZE");
    let site = folder.path().join("full-disk");
    let fails_with = |fault: &str| {
        let (passed, printed) = torture("audit", &site);
        assert!(!passed && printed.contains(fault), "{fault}: {printed}");
    };
    let files = fs::read_dir(site.join("ledger"))
        .unwrap()
        .map(|file| file.unwrap().path());
    let mut ledgers = files.map(|file| (fs::read_to_string(&file).unwrap(), file));
    let (honest, file) = ledgers
        .find(|(text, _)| text.contains(r#""tool":"pay""#))
        .unwrap();
    let line = |holding: &str| honest.lines().find(|line| line.contains(holding)).unwrap();
    let paid = line(r#""tool":"pay""#);

    for (doctored, fault) in [
        (format!("{honest}\n{paid}"), "had its effect 2 times"),
        (
            honest.replace(paid, ""),
            "is recorded as succeeded and had 0 effects",
        ),
        (
            honest.replace(paid, &paid.replace("amount", "sum")),
            "is off the record",
        ),
        (
            format!("{paid}{}", honest.replace(paid, "")),
            "(pay) ran unapproved",
        ),
        (
            format!("{honest}\n{}", line("entered")),
            "started without an intent",
        ),
        (
            honest.clone() + "\n" + r#"{"acknowledged":{"approval":"ap_0_0"}}"#,
            "was acknowledged and is lost",
        ),
    ] {
        fs::write(&file, doctored).unwrap();
        fails_with(fault);
    }
    fs::write(&file, &honest).unwrap();
    assert!(torture("audit", &site).0);

    let database = rusqlite::Connection::open(site.join("disk/runs.db")).unwrap();
    database
        .execute_batch("UPDATE events SET at = at + 1 WHERE kind = 'run_ended'")
        .unwrap();
    fails_with("it does not verify");
}
