//! Outside test suites, through the gate itself. They need `STEPGATE_CORPUS`.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde_json::value::RawValue;

use crate::support::*;

fn files(folder: &str) -> Option<Vec<PathBuf>> {
    let Some(corpus) = std::env::var_os("STEPGATE_CORPUS") else {
        eprintln!("skipped: STEPGATE_CORPUS is not set");
        return None;
    };
    let entries = std::fs::read_dir(Path::new(&corpus).join(folder)).unwrap();
    let files: Vec<_> = entries.map(|entry| entry.unwrap().path()).collect();
    assert!(!files.is_empty());
    Some(files)
}

/// Proposes each of `args` to a tool that has `schema` and echoes what it is handed.
async fn through_the_gate(
    store: &SqliteStore,
    schema: Json,
    args: impl IntoIterator<Item = &str>,
) -> Result<Run, Error> {
    let spec = ToolSpec::new("echo", "", Effect::ReadOnly, schema);
    let echo = dynamic_tool(spec, async |call| Ok(call.args().to_string()));
    let gate = Gate::builder(store.clone()).tool(echo).build()?;
    let step = Decision::calls(args.into_iter().map(|args| ProposedCall::raw("echo", args)));
    Driver::new(gate, Script(vec![step])).start("Check").await
}

#[tokio::test]
async fn a_tool_is_handed_the_rfc_8785_form() {
    let store = SqliteStore::in_memory().await.unwrap();
    for input in files("canonical-json/input").unwrap_or_default() {
        let output = input
            .with_file_name("../output")
            .join(input.file_name().unwrap());
        let [written, expected] =
            [&input, &output].map(|file| std::fs::read_to_string(file).unwrap());
        let run = through_the_gate(&store, json!(true).into(), [written.as_str()])
            .await
            .unwrap();

        assert_eq!(
            first_call(&run).output(),
            Some(&Output::text(expected)),
            "{input:?}"
        );
    }
}

#[derive(serde::Deserialize)]
struct Group {
    description: String,
    schema: Json,
    tests: Vec<Case>,
}

#[derive(serde::Deserialize)]
struct Case {
    description: String,
    data: Box<RawValue>,
    valid: bool,
}

#[tokio::test]
async fn the_json_schema_suite_passes_and_groups_that_need_a_remote_schema_are_refused() {
    let store = SqliteStore::in_memory().await.unwrap();
    let mut wrong = Vec::new();
    let mut counts = BTreeMap::<&str, usize>::new();
    for (folder, draft) in [
        (
            "json-schema/draft7",
            Some("http://json-schema.org/draft-07/schema#"),
        ),
        ("json-schema/draft2020-12", None),
    ] {
        for file in files(folder).unwrap_or_default() {
            let groups: Vec<Group> =
                serde_json::from_slice(&std::fs::read(&file).unwrap()).unwrap();
            for group in groups {
                // The suite says which draft a schema is by its folder, and a tool by `$schema`.
                let mut schema = group.schema.value().clone();
                if let (Some(schema), Some(draft)) = (schema.as_object_mut(), draft) {
                    schema.entry("$schema").or_insert(draft.into());
                }
                let needs_remote = needs_remote(&file, &group);
                let place = format!("{}: {}", file.display(), group.description);
                let data = group.tests.iter().map(|case| case.data.get());
                match through_the_gate(&store, schema.into(), data).await {
                    Err(Error::Invalid(_)) if needs_remote => {
                        *counts.entry("groups refused").or_default() += 1
                    }
                    Ok(run) if !needs_remote => {
                        assert_eq!(run.calls().count(), group.tests.len());
                        for (call, case) in run.calls().zip(&group.tests) {
                            *counts.entry("cases").or_default() += 1;
                            let expected = if case.valid {
                                CallStatus::Succeeded
                            } else {
                                CallStatus::Invalid
                            };
                            if call.status() != expected {
                                wrong.push(format!("{place}: {}", case.description));
                            }
                        }
                    }
                    other => wrong.push(format!("{place}: {:?}", other.map(|_| "accepted"))),
                }
            }
        }
    }
    eprintln!("{counts:?}");
    assert!(wrong.is_empty(), "{wrong:#?}");
}

/// The suite serves its remote schemas from one address, which other groups use only as a name.
fn needs_remote(file: &Path, group: &Group) -> bool {
    let schema = group.schema.as_str();
    let names_one = [
        "\"$schema\":\"http://localhost",
        "extendible-dynamic-ref.json",
        "\"tree.json\"",
        "detached-dynamicref.json",
    ];
    file.ends_with("refRemote.json") || names_one.iter().any(|name| schema.contains(name))
}
