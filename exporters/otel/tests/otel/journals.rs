//! Every event of a journal arrives once, whatever its kind and however the export is cut up.

use std::collections::BTreeSet;

use stepgate_core::journal::Event;
use stepgate_core::store::{Append, Commit, Record, Store};
use stepgate_export::Sink;

use crate::support::*;

/// Fails unless the spans hold each of the store's events exactly once. Gives the names that they
/// go by.
async fn assert_complete(w: &World, spans: &Spans) -> BTreeSet<String> {
    let (mut exported, mut names) = (Vec::new(), BTreeSet::new());
    for span in &spans.0 {
        let run = attribute(&span.attributes, "stepgate.run.id");
        let events = span.events.iter().map(|it| (&it.name, &it.attributes));
        for (name, attributes) in events.chain([(&span.name, &span.attributes)]) {
            if let Some(position) = attribute(attributes, "stepgate.event.position").as_u64() {
                exported.push((id(run.as_str().unwrap()), position));
                names.insert(name.clone());
            }
        }
    }
    let records = w.records().await.into_iter();
    let mut stored: Vec<_> = records.map(|(run, it)| (run, it.position)).collect();
    stored.sort();
    exported.sort();
    assert_eq!(exported, stored);
    names
}

/// A world with a copy of the story `approved`, as `edit` leaves each of its records.
async fn rewritten(edit: impl Fn(&mut Record)) -> World {
    let (original, copy, run) = (World::new().await, World::new().await, id("approved"));
    stories::approved(&original).await;
    let head = original.store.head(&run).await.unwrap().unwrap();
    let mut records = original.store.read(&run, 1, 1000).await.unwrap();
    records.iter_mut().for_each(edit);
    let commit = Commit::new(vec![Append::new(run, 0, records, head.index)], Vec::new());
    copy.store.commit(commit).await.unwrap().unwrap();
    copy
}

#[tokio::test]
async fn every_kind_of_event_is_mapped() {
    let w = stories::all().await;
    let spans = w.spans(false).await;
    let kinds = Event::KINDS.iter().map(|kind| format!("stepgate.{kind}"));
    assert_eq!(assert_complete(&w, &spans).await, kinds.collect());
    assert!(!format!("{spans:?}").contains("out_of_place"));
}

#[tokio::test]
async fn an_exporter_that_restarts_at_every_event_sends_the_same_spans() {
    let (w, backend) = (stories::all().await, Backend::start());
    for event in w.records().await {
        let mut sink = w.sink(backend.settings(&[]).with_content(true));
        sink.deliver(&followed(&[event])).await.unwrap();
    }
    assert_eq!(backend.spans(), w.spans(true).await);
}

#[tokio::test]
async fn events_that_overflow_their_span_are_sent_beneath_it() {
    let (w, run) = (World::new().await, id("r1"));
    w.driver(&[]).enqueue(goal("r1")).await.unwrap();
    for _ in 0..130 {
        w.operator().steer(&run, PRIVATE, "lead").await.unwrap();
    }
    w.operator().cancel(&run, "lead").await.unwrap();

    let spans = w.spans(false).await;
    assert_eq!(spans.named("invoke_agent clerk").events.len(), 128);
    assert!(spans.outline().ends_with("\n  stepgate.run_ended:"));
    assert_complete(&w, &spans).await;
}

#[tokio::test]
async fn a_kind_from_a_newer_version_is_exported_as_unknown() {
    let w = rewritten(|record| {
        if record.kind == "lease_released" {
            record.kind = "teleported".to_owned();
        }
    })
    .await;
    let spans = w.spans(false).await;
    let unknown = &spans.named("stepgate.unknown_event").attributes;
    assert_eq!(attribute(unknown, "stepgate.event.kind"), "teleported");
    assert!(attribute(unknown, "stepgate.event.payload").is_null());
    assert!(spans.outline().contains("execute_tool pay: call_judged"));
    assert_complete(&w, &spans).await;
}

#[tokio::test]
async fn a_newer_version_of_any_event_of_a_run_costs_no_other_its_export() {
    let count = rewritten(|_| {}).await.records().await.len() as u64;
    for position in 1..=count {
        let w = rewritten(|record| record.version += u32::from(record.position == position)).await;
        let spans = w.spans(false).await;
        let unknown = &spans.named("stepgate.unknown_event").attributes;
        assert_eq!(attribute(unknown, "stepgate.event.version"), 2);
        assert!(spans.outline().starts_with("\ninvoke_agent"));
        assert_complete(&w, &spans).await;
    }
}

#[tokio::test]
async fn a_run_that_is_pruned_under_the_exporter_does_not_stop_it() {
    let (w, backend) = (World::new().await, Backend::start());
    stories::approved(&w).await;
    let records = w.records().await;
    assert!(w.store.delete(&id("approved")).await.unwrap());

    let last = &records[records.len() - 1..];
    w.sink(backend.settings(&[]))
        .deliver(&followed(last))
        .await
        .unwrap();
    let ended = &backend.spans().0[0].events[0];
    assert_eq!(ended.name, "stepgate.run_ended");
    let flag = attribute(&ended.attributes, "stepgate.event.out_of_place");
    assert_eq!(flag, true);
}
