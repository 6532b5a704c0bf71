//! `release-check`, on a small repository.

mod repository;

use std::fs;

use repository::{ONE, ONE_AND_TWO, Repository, needs, rust};

/// Leaves the checks of what a member is built against.
const PINS_ONLY: &str = "--skip metadata,licences,clippy,unused,rust-version,api";

#[test]
fn before_any_release_members_are_checked_against_the_packaged_tree() {
    let repository = Repository::new();
    repository.member("private", "0.1.0", "publish = false", "not Rust");
    (repository.check("", 0))
        .has_row("member package metadata licences unchanged build clippy unused features rust-version api tests")
        .has_row("base 0.1.0 ok ok ok n/a ok ok ok n/a ok n/a ok")
        .has_row("user 0.1.0 ok ok ok n/a ok ok ok n/a ok n/a ok")
        .says("built against base 0.1.0 from the tree")
        .says("tests: 1 passed");
    repository.check("private", 1).says("Those are base, user");
    repository
        .check("--skip exmples", 2)
        .says("no check is named `exmples`");
}

#[test]
fn a_member_that_uses_an_api_newer_than_its_pin_fails_until_the_pin_is_raised() {
    let repository = Repository::new();
    repository.tag("base-v0.1.0");
    repository.member("base", "0.1.1", "", ONE_AND_TWO);
    repository.user("0.1.0", "two");
    repository.cargo("check --workspace");

    (repository.check("user", 1))
        .says("built against base 0.1.0 from its tag")
        .says("cannot find function `two`")
        .has_row("user 0.1.0 ok ok ok n/a FAILED - - - - - -");

    repository.user("0.1.1", "two");
    repository
        .check("user", 0)
        .says("built against base 0.1.1 from the tree");
}

#[test]
fn the_registry_comes_before_a_tag_and_one_that_cannot_be_asked_is_a_fault() {
    let repository = Repository::new();
    repository.publish("base", "0.1.0");
    repository.member("base", "0.1.0", "", ONE_AND_TWO);
    repository.user("0.1.0", "two");
    repository.tag("base-v0.1.0");
    (repository.check(PINS_ONLY, 1))
        .says("built against base 0.1.0 from the registry")
        .says("differs from the registry in src/lib.rs")
        .fails_only("unchanged of base 0.1.0, build of user 0.1.0");

    fs::remove_dir_all(repository.beside("registry")).unwrap();
    (repository.check("user", 1))
        .says("cannot ask the registry for base")
        .fails_only("package of user 0.1.0");
}

#[test]
fn a_pin_on_a_version_that_never_was_is_a_fault() {
    let repository = Repository::new();
    repository.member("base", "0.1.1", "", ONE);
    (repository.check("user", 1))
        .says("base 0.1.0 is not in the registry, has no tag, and is not the version in the tree");
}

#[test]
fn a_helper_of_the_tests_does_not_raise_the_pin_of_the_build() {
    let repository = Repository::new();
    repository.tag("base-v0.1.0");
    repository.member("base", "0.1.1", "", ONE_AND_TWO);
    repository.member("kit", "0.1.0", &needs("dependencies", "base", "0.1.1"), "");
    let tables =
        needs("dependencies", "base", "0.1.0") + &needs("dev-dependencies", "kit", "0.1.0");
    repository.member("user", "0.1.0", &tables, "pub use base::two;");
    (repository.check(&format!("user {PINS_ONLY}"), 1))
        .says("tested against base 0.1.1 from the tree (raised by kit)")
        .fails_only("build of user 0.1.0");
}

#[test]
fn a_released_version_may_not_change() {
    let repository = Repository::new();
    let args = format!("base {PINS_ONLY},build,tests");
    repository.tag("base-v0.1.0");
    repository.write("crates/user/README.md", "Another crate's change.");
    repository.check(&args, 0);

    repository.write("crates/base/src/more.rs", "");
    repository.edit("crates/base/Cargo.toml", "A sample", "Another");
    (repository.check(&args, 1)).says("differs from its tag in Cargo.toml, src/more.rs: raise it");

    repository.edit("crates/base/Cargo.toml", "0.1.0", "0.1.1");
    repository.check(&args, 0);
}

#[test]
fn every_version_at_the_released_commit_counts_as_released() {
    let repository = Repository::new();
    let args = format!("{PINS_ONLY},tests");
    repository.tag("first");
    repository.set("released = 'first'");
    repository.member("new", "0.1.0", "", ONE);
    (repository.check(&args, 0)).says("built against base 0.1.0 from the released commit");

    repository.member("base", "0.1.0", "", ONE_AND_TWO);
    (repository.check(&args, 1)).fails_only("unchanged of base 0.1.0");
    repository.member("base", "0.1.1", "", ONE_AND_TWO);
    repository.check(&args, 0);
}

#[test]
fn a_client_must_have_the_binarys_version_and_pass_its_tests() {
    let repository = Repository::new();
    let args = format!("base {PINS_ONLY},build,tests");
    repository.member("stepgate", "0.3.0", "", "");
    repository.write("crates/stepgate/src/main.rs", "fn main() {}");
    repository.cargo("generate-lockfile");
    repository.set("clients = ['../bin']");
    repository.set("npm-manifests = ['package.json']");
    repository.program("run", r#"exec "$1""#);

    repository.write("package.json", r#"{"version": "0.2.0"}"#);
    (repository.check(&args, 1)).says("package.json has the version 0.2.0");
    repository.write("package.json", r#"{"version": "0.3.0"}"#);
    repository.check(&args, 0).says("clients: ok");
    repository.program("run", "exit 1");
    repository.check(&args, 1).fails_only("clients");
}

#[test]
fn a_second_run_does_not_take_changed_source_for_what_the_first_built() {
    let repository = Repository::new();
    let args = format!("user {PINS_ONLY}");
    repository.check(&args, 0);
    repository.member("base", "0.1.0", "", "pub fn one() -> u8 { 0 }");
    repository.check(&args, 1).fails_only("tests of user 0.1.0");
}

#[test]
fn each_fault_of_a_member_is_found_by_its_own_check() {
    let repository = Repository::new();
    let tables = needs("dependencies", "base", "0.1.0") + "[features]\na = []\nb = []";
    let source = r#"
        #[cfg(feature = "a")] pub fn a() -> u8 { return 1; }
        #[cfg(feature = "b")] pub fn b() -> u8 { a() }
        #[test] fn reads_beyond_the_package() { include_str!("../../base/README.md"); }
    "#;
    repository.member("user", "0.1.0", &tables, source);
    repository.edit("crates/user/Cargo.toml", "keywords = ['sample']", "");
    repository.edit("crates/user/Cargo.toml", &rust(), "1.56");
    repository.edit("crates/base/Cargo.toml", "'MIT'", "'GPL-3.0-only'");
    fs::remove_file(repository.path("crates/user/LICENSE-MIT")).unwrap();
    repository.program("rustup", "echo 1.560-other");
    (repository.check("user", 1))
        .has_row("user 0.1.0 ok FAILED FAILED n/a ok FAILED FAILED FAILED FAILED n/a FAILED")
        .says("it needs 1 to 5 `keywords`\nthe package has no LICENSE-MIT")
        .says("base v0.1.0 is under `GPL-3.0-only`")
        .says("unneeded `return`")
        .says("extern crate `base` is unused")
        .says("--features=b` failed")
        .says("run `rustup toolchain install 1.56`")
        .says("couldn't read");
}

#[test]
fn an_older_declared_rust_is_tried_through_rustup() {
    let repository = Repository::new();
    repository.edit("crates/base/Cargo.toml", &rust(), "1.56");
    let rustup = r#"[ "$1" = toolchain ] && echo 1.56.1-host && exit; echo "asked to $*"; exit 1"#;
    repository.program("rustup", rustup);
    (repository.check("base --skip tests", 1))
        .says("asked to run 1.56.1-host cargo check --all-features")
        .fails_only("rust-version of base 0.1.0");
}

/// The real one takes minutes to build. This one fails if `two` has gone.
#[test]
fn the_api_is_compared_with_the_latest_earlier_release() {
    let repository = Repository::new();
    let stand_in = r#"[ "$2" = --version ] || ! grep -q '"two"' "$3" || grep -q '"two"' "$5""#;
    repository.program("cargo-semver-checks", stand_in);
    repository.tag("base-v0.1.0");
    repository.member("base", "0.1.1", "", ONE_AND_TWO);
    repository.publish("base", "0.1.1");

    repository.member("base", "0.1.2", "", ONE_AND_TWO);
    (repository.check("base --skip tests", 0)).says("api: compared with 0.1.1 from the registry");
    repository.member("base", "0.1.2", "", ONE);
    repository
        .check("base --skip tests", 1)
        .fails_only("api of base 0.1.2");
}

#[test]
fn the_examples_are_tried_unless_they_are_switched_off() {
    let repository = Repository::new();
    let examples = "metadata.xtask.examples = [['run', '--example', 'demo']]\nmembers";
    repository.edit("Cargo.toml", "members", examples);
    repository.write(
        "crates/user/examples/demo.rs",
        "fn main() { panic!(\"out of date\") }",
    );
    repository.cargo("generate-lockfile");
    let args = format!("base {PINS_ONLY},build,tests");
    repository
        .check(&args, 1)
        .says("out of date")
        .fails_only("examples");
    repository
        .check(&format!("{args},examples"), 0)
        .says("examples: skipped");
}
