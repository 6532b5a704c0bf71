//! The figures that do not depend on timing, and the binary's output.
#![cfg(test)]

use std::process::Command;

use serde_json::Value;

fn measure(args: &str) -> Value {
    let folder = tempfile::tempdir().unwrap();
    let mut command = Command::new(env!("CARGO_BIN_EXE_stepgate-bench"));
    let output = command
        .args(args.split(' '))
        .arg("--dir")
        .arg(folder.path())
        .output()
        .unwrap();
    assert!(
        output.status.success(),
        "{}",
        String::from_utf8_lossy(&output.stderr)
    );
    assert_eq!(
        folder.path().read_dir().unwrap().count(),
        0,
        "it left files behind"
    );
    serde_json::from_slice(&output.stdout).unwrap()
}

#[test]
fn a_step_stores_its_result_once_and_little_else_however_many_runs_share_the_file() {
    for (result_bytes, most) in [(64, 1 << 10), (8 << 10, 11 << 10)] {
        for (runs, steps) in [(1, 400), (8, 50)] {
            let cost = measure(&format!(
                "steps --runs {runs} --steps {steps} --result-bytes {result_bytes}"
            ));
            let each = cost["db_bytes"].as_u64().unwrap() / (runs * steps);
            assert!(
                (result_bytes..=most).contains(&each),
                "{each} bytes a step: {cost}"
            );
        }
    }
}

#[test]
fn each_measurement_prints_its_figure() {
    for (args, figure) in [
        ("steps --steps 3 --model", "us_per_step"),
        ("floor --steps 3", "us_per_step"),
        ("resume --steps 3", "ms"),
        ("waiting --runs 3", "runs"),
    ] {
        let measured = measure(args);
        assert!(measured[figure].is_number(), "{args}: {measured}");
    }
}

mod on_postgres {
    use super::*;

    #[test]
    fn each_measurement_prints_its_figure() {
        let url = std::env::var("STEPGATE_TEST_POSTGRES").unwrap();
        for (args, figure) in [
            ("floor 3", "us_per_step"),
            ("steps 2 3", "us_per_step"),
            ("wake 3", "ms"),
            ("claim 3", "claim_us_when_full"),
        ] {
            let mut command = Command::new(env!("CARGO_BIN_EXE_stepgate-bench"));
            let output = command
                .arg("postgres")
                .args(args.split(' '))
                .env("STEPGATE_BENCH_POSTGRES", &url)
                .output()
                .unwrap();
            let measured: Value = serde_json::from_slice(&output.stdout).unwrap_or_default();
            assert!(measured[figure].is_number(), "{args}: {output:?}");
        }
    }
}
