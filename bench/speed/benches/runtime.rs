//! Criterion benchmarks of the runtime's parts: `cargo bench -p stepgate-bench`.
#![allow(clippy::unwrap_used, missing_docs)]

use std::hint::black_box;
use std::path::Path;

use criterion::{BatchSize, BenchmarkId, Criterion, Throughput, criterion_group, criterion_main};
use serde_json::json;
use stepgate_bench::{Scratch, Workload, measure};
use stepgate_core::journal::Journal;
use stepgate_core::store::{Page, RunQuery};
use stepgate_core::{Decision, Json, Next, ProposedCall, Reader, SqliteStore, Verdict, policy_fn};
use tokio::runtime::Runtime;

const SIZES: [(&str, usize); 2] = [("64 B", 64), ("8 KiB", 8 << 10)];

fn scratch() -> Scratch {
    Scratch::within(Path::new(env!("CARGO_TARGET_TMPDIR"))).unwrap()
}

fn driver(criterion: &mut Criterion) {
    let runtime = Runtime::new().unwrap();
    let mut group = criterion.benchmark_group("driver");
    group.sample_size(10);
    for (size, bytes) in SIZES {
        for steps in [10, 100, 400] {
            let (workload, scratch) = (Workload::new(steps, bytes), scratch());
            let driver = workload
                .driver(runtime.block_on(scratch.store()).unwrap())
                .unwrap();
            group.throughput(Throughput::Elements(steps as u64));
            group.bench_function(BenchmarkId::new(size, steps), |bencher| {
                bencher.iter(|| runtime.block_on(workload.run(&driver)).unwrap());
            });
        }
    }
}

/// Decoding and folding a journal of 200 steps, and rendering its run for a model.
fn history(criterion: &mut Criterion) {
    let runtime = Runtime::new().unwrap();
    for (size, bytes) in SIZES {
        let (run, records) = runtime.block_on(async {
            let workload = Workload::new(200, bytes);
            let driver = workload
                .driver(SqliteStore::in_memory().await.unwrap())
                .unwrap();
            let run = workload.run(&driver).await.unwrap();
            let records = driver
                .gate()
                .reader()
                .events(run.id(), Page::default())
                .await;
            (run, records.unwrap())
        });
        assert_eq!(Journal::fold(run.id(), &records).run(), &run);
        criterion.bench_function(&format!("fold/{size}"), |bencher| {
            bencher.iter(|| Journal::fold(run.id(), black_box(&records)));
        });
        criterion.bench_function(&format!("render/{size}"), |bencher| {
            bencher.iter(|| stepgate_agent::render(black_box(&run)));
        });
    }
}

fn canonical_hash(criterion: &mut Criterion) {
    let mut group = criterion.benchmark_group("canonical hash");
    for lines in [1, 100] {
        let line = |n| json!({"sku": format!("teapot-{n}"), "price": 10.5, "note": "é\n"});
        let order = json!({"order_id": "A17", "lines": (0..lines).map(line).collect::<Vec<_>>()});
        let text = format!("{order:#}");
        group.throughput(Throughput::Bytes(text.len() as u64));
        group.bench_function(BenchmarkId::from_parameter(lines), |bencher| {
            bencher.iter(|| Json::parse(black_box(&text)).unwrap().digest());
        });
    }
}

/// Validating and judging one step of 100 calls, by effect and by a rule over the earlier calls.
fn policy(criterion: &mut Criterion) {
    const CALLS: u64 = 100;
    let runtime = Runtime::new().unwrap();
    let store = runtime.block_on(SqliteStore::in_memory()).unwrap();
    let cap = policy_fn("cap", |request| {
        let earlier = request.history().filter_map(|call| call.args());
        let sizes = earlier.filter_map(|args| args.value()["size"].as_u64());
        Ok(if sizes.sum::<u64>() < 5000 {
            Verdict::allow()
        } else {
            Verdict::deny("too much")
        })
    });
    let call = |key| ProposedCall::new("write", json!({"key": key, "size": 64}));
    let decision = Decision::calls((0..CALLS).map(call));

    let mut group = criterion.benchmark_group("policy");
    group.throughput(Throughput::Elements(CALLS));
    let gates = [
        ("effects", Workload::gate(store.clone())),
        ("cumulative", Workload::gate(store).policy(cap)),
    ];
    for (name, gate) in gates {
        let gate = gate.build().unwrap();
        group.bench_function(name, |bencher| {
            let begin = || runtime.block_on(gate.begin(Workload::new_run())).unwrap();
            let judge = |session: &mut stepgate_core::Session| {
                runtime.block_on(async {
                    if let Next::Turn(turn) = session.step().await.unwrap() {
                        drop(turn.propose(decision.clone()).await.unwrap());
                    }
                })
            };
            bencher.iter_batched_ref(begin, judge, BatchSize::PerIteration);
        });
    }
}

fn listing(criterion: &mut Criterion) {
    let (runtime, scratch) = (Runtime::new().unwrap(), scratch());
    runtime
        .block_on(measure::fill(1000, &scratch.path()))
        .unwrap();
    let reader = Reader::new(runtime.block_on(scratch.store()).unwrap());
    let list = || runtime.block_on(reader.runs(&RunQuery::default())).unwrap();
    assert_eq!(list().len(), 1000);
    criterion.bench_function("list 1,000 runs", |bencher| bencher.iter(list));
}

criterion_group!(benches, driver, history, canonical_hash, policy, listing);
criterion_main!(benches);
