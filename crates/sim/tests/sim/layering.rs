//! The core stays light enough to embed anywhere.

use std::collections::BTreeSet;
use std::process::Command;

/// A family is a crate and those named after it, such as `sqlx` and `sqlx-core`.
const HEAVY_FAMILIES: [&str; 12] = [
    "axum",
    "clap",
    "curl",
    "h2",
    "http",
    "hyper",
    "mcp",
    "opentelemetry",
    "reqwest",
    "rmcp",
    "sqlx",
    "ureq",
];

/// Looks at everything that building or testing `package` needs, with all its features on.
fn heavy_families_under(package: &str) -> BTreeSet<&'static str> {
    let tree = Command::new(env!("CARGO"))
        .args([
            "tree",
            "--offline",
            "--all-features",
            "--edges=normal,build,dev",
        ])
        .args(["--prefix=none", "--package", package])
        .output()
        .unwrap();
    assert!(
        tree.status.success(),
        "{}",
        String::from_utf8_lossy(&tree.stderr)
    );
    let tree = String::from_utf8(tree.stdout).unwrap();
    let families: BTreeSet<_> = tree
        .lines()
        .filter_map(|line| line.split([' ', '-', '_']).next())
        .collect();
    HEAVY_FAMILIES
        .into_iter()
        .filter(|family| families.contains(family))
        .collect()
}

#[test]
fn the_core_needs_no_http_sqlx_mcp_opentelemetry_or_clap() {
    assert_eq!(heavy_families_under("stepgate-core"), BTreeSet::new());
    // The same search does find them where they are.
    assert!(heavy_families_under("stepgate-openai").contains("hyper"));
}
