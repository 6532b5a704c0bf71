//! A Git repository with two crates, `base` and `user`, and a registry of its own in a folder.

use std::env;
use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use tempfile::TempDir;

const WORKSPACE: &str = r#"
[workspace]
resolver = "3"
members = ["crates/*"]
metadata.xtask.licences = ["MIT"]
"#;

const OFFLINE: &str = r#"
source.crates-io.replace-with = "folder"
source.folder.directory = "registry"
"#;

pub(super) const ONE: &str = "pub fn one() -> u8 { 1 }\n";
pub(super) const ONE_AND_TWO: &str = "pub fn one() -> u8 { 1 }\npub fn two() -> u8 { 2 }\n";

pub(super) struct Repository(TempDir);

pub(super) struct Printed(String);

impl Repository {
    /// `user` pins `base` 0.1.0, which is not released.
    pub(super) fn new() -> Self {
        let repository = Self(TempDir::new().unwrap());
        fs::create_dir(repository.beside("registry")).unwrap();
        put(&repository.beside("home/config.toml"), OFFLINE);
        repository.write("Cargo.toml", WORKSPACE);
        repository.git("init");
        repository.member("base", "0.1.0", "", ONE);
        repository.user("0.1.0", "one");
        repository
    }

    pub(super) fn member(&self, name: &str, version: &str, tables: &str, source: &str) {
        let manifest = format!(
            "[package]\nname = '{name}'\nversion = '{version}'\nedition = '2021'\n\
             description = 'A sample'\nlicense = 'MIT'\nrust-version = '{}'\n\
             keywords = ['sample']\ncategories = ['config']\n{tables}\n",
            rust()
        );
        for (file, text) in [
            ("Cargo.toml", manifest.as_str()),
            ("src/lib.rs", source),
            ("README.md", "A sample."),
            ("LICENSE-MIT", "The licence."),
        ] {
            self.write(&format!("crates/{name}/{file}"), text);
        }
    }

    /// Makes `user` pin that version of `base`, and call that function of it.
    pub(super) fn user(&self, pin: &str, function: &str) {
        let source = format!(
            "pub fn it() -> u8 {{ base::{function}() }}\n#[test] fn is_some() {{ assert!(it() > 0) }}"
        );
        self.member(
            "user",
            "0.1.0",
            &needs("dependencies", "base", pin),
            &source,
        );
    }

    pub(super) fn write(&self, file: &str, text: &str) {
        put(&self.path(file), text);
    }

    pub(super) fn edit(&self, file: &str, old: &str, new: &str) {
        let text = fs::read_to_string(self.path(file)).unwrap();
        assert!(text.contains(old), "{text}");
        self.write(file, &text.replace(old, new));
    }

    pub(super) fn path(&self, file: &str) -> PathBuf {
        self.beside("repository").join(file)
    }

    pub(super) fn beside(&self, file: &str) -> PathBuf {
        self.0.path().join(file)
    }

    /// Adds a key to `workspace.metadata.xtask`.
    pub(super) fn set(&self, setting: &str) {
        let setting = format!("[workspace]\nmetadata.xtask.{setting}");
        self.edit("Cargo.toml", "[workspace]", &setting);
    }

    pub(super) fn tag(&self, tag: &str) {
        self.git("add --all");
        self.git("-c user.name=test -c user.email=test@localhost commit --message Release");
        self.git(&format!("tag {tag}"));
    }

    /// Puts the member in the registry as it stands.
    pub(super) fn publish(&self, name: &str, version: &str) {
        self.cargo(&format!(
            "package --allow-dirty --no-verify --exclude-lockfile --package {name}"
        ));
        let archive = self.beside(&format!("target/package/{name}-{version}.crate"));
        succeed(
            Command::new("tar")
                .arg("-xf")
                .arg(archive)
                .current_dir(self.beside("registry")),
        );
        let sums = self.beside(&format!("registry/{name}-{version}/.cargo-checksum.json"));
        put(
            &sums,
            &format!(r#"{{"files": {{}}, "package": "{}"}}"#, "0".repeat(64)),
        );
    }

    /// Puts a shell script first on the path.
    pub(super) fn program(&self, name: &str, script: &str) {
        let path = self.beside("bin").join(name);
        put(&path, &format!("#!/bin/sh\n{script}\n"));
        fs::set_permissions(path, fs::Permissions::from_mode(0o755)).unwrap();
    }

    pub(super) fn cargo(&self, args: &str) {
        succeed(&mut self.command(env!("CARGO"), args));
    }

    fn git(&self, args: &str) {
        succeed(&mut self.command("git", args));
    }

    #[track_caller]
    pub(super) fn check(&self, args: &str, code: i32) -> Printed {
        let args = format!("release-check {args}");
        let output = self
            .command(env!("CARGO_BIN_EXE_xtask"), &args)
            .output()
            .unwrap();
        let printed = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
        assert_eq!(output.status.code(), Some(code), "{printed}");
        Printed(printed)
    }

    fn command(&self, program: &str, args: &str) -> Command {
        let path = format!(
            "{}:{}",
            self.beside("bin").display(),
            env::var("PATH").unwrap()
        );
        let mut command = Command::new(program);
        (command
            .args(args.split_whitespace())
            .current_dir(self.path("")))
        .env("PATH", path)
        .env("CARGO_HOME", self.beside("home"))
        .env("CARGO_TARGET_DIR", self.beside("target"))
        .env("CARGO_TERM_COLOR", "never")
        .env("GIT_CONFIG_GLOBAL", "/dev/null")
        .env("STEPGATE_CORPUS", "")
        // No test here needs a server, and with a URL none is started.
        .env("STEPGATE_TEST_POSTGRES", "unused");
        command
    }
}

impl Printed {
    #[track_caller]
    pub(super) fn says(&self, text: &str) -> &Self {
        assert!(self.0.contains(text), "no {text:?} in:\n{}", self.0);
        self
    }

    /// The member's row of the table, with one space between its cells.
    #[track_caller]
    pub(super) fn has_row(&self, row: &str) -> &Self {
        let mut lines = self.0.lines();
        let found = lines.any(|line| line.split_whitespace().eq(row.split(' ')));
        assert!(found, "no row {row:?} in:\n{}", self.0);
        self
    }

    #[track_caller]
    pub(super) fn fails_only(&self, checks: &str) -> &Self {
        self.says(&format!("these checks failed: {checks}\n"))
    }
}

pub(super) fn needs(table: &str, sibling: &str, pin: &str) -> String {
    format!("[{table}]\n{sibling} = {{ path = '../{sibling}', version = '{pin}' }}\n")
}

/// The version of the toolchain that runs the tests.
pub(super) fn rust() -> String {
    let version = succeed(Command::new(env!("CARGO")).arg("--version"));
    version.split([' ', '-']).nth(1).unwrap().to_owned()
}

fn put(path: &Path, text: &str) {
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    fs::write(path, text).unwrap();
}

#[track_caller]
fn succeed(command: &mut Command) -> String {
    let output = command.output().unwrap();
    assert!(
        output.status.success(),
        "{}",
        String::from_utf8_lossy(&output.stderr)
    );
    String::from_utf8(output.stdout).unwrap()
}
