//! The links between the pages of the manual.

use std::fs;
use std::path::Path;

use walkdir::WalkDir;

use super::root;

fn prose(page: &Path) -> String {
    let text = fs::read_to_string(page).unwrap();
    text.split("```").step_by(2).collect()
}

/// Whether a heading of `page` gets this anchor on GitHub.
fn has_anchor(page: &Path, anchor: &str) -> bool {
    let is_kept = |character: &char| character.is_alphanumeric() || "-_ ".contains(*character);
    let is_it = |heading: &str| {
        let kept = String::from_iter(heading.chars().filter(is_kept));
        kept.trim().to_lowercase().replace(' ', "-") == anchor
    };
    (prose(page).lines().filter(|line| line.starts_with('#'))).any(is_it)
}

#[test]
fn every_link_leads_to_a_file_and_a_heading() {
    let is_ours = |entry: &walkdir::DirEntry| {
        let name = entry.file_name().to_string_lossy();
        entry.depth() == 0
            || !(name.starts_with('.') || ["target", "node_modules"].contains(&&*name))
    };
    let (mut links, mut broken) = (0, Vec::new());
    for entry in WalkDir::new(root()).into_iter().filter_entry(is_ours) {
        let page = entry.unwrap().into_path();
        if page.extension().is_none_or(|ending| ending != "md") {
            continue;
        }
        let text = prose(&page);
        let targets = text.split("](").skip(1);
        let targets = targets.map(|rest| rest.split_once(')').unwrap().0);
        for target in targets.filter(|target| !target.starts_with("https://")) {
            let (file, anchor) = target.split_once('#').unwrap_or((target, ""));
            let file = match file {
                "" => page.clone(),
                _ => page.with_file_name(file),
            };
            if !file.exists() || !(anchor.is_empty() || has_anchor(&file, anchor)) {
                broken.push(format!("{}: {target}", page.display()));
            }
            links += 1;
        }
    }
    assert!(links > 0);
    assert_eq!(broken, [""; 0]);
}
