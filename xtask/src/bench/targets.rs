//! Each target on SQLite, the figure that was measured for it, and the verdict.

use super::calls;
use super::plan::{
    COMMANDS, CONCURRENT_RUNS, Commit, LARGE, LIVE_RUNS, LONG_STEPS, ONE_RUN_STEPS, Probe,
    RECHECKED_CALLS, Runtime, SHORT_STEPS, SMALL, STORED_RUNS,
};
use super::samples::{Reading, Samples};
use super::units::{KIB, bytes, number, whole};
use super::verdict::{self, Bound, Figure, Target};

pub(super) fn table(samples: &Samples) -> String {
    let mut targets = vec![
        one_run(samples, SMALL, 1.6),
        one_run(samples, LARGE, 2.4),
        syncs(samples, false, 1.0),
        syncs(samples, true, 2.0),
        concurrent(samples),
        long_run(samples),
        storage(samples, SMALL, 1.0),
        storage(samples, LARGE, 11.0),
        resume(samples),
        recheck(samples),
    ];
    targets.extend(COMMANDS.map(|forms| command(samples, forms)));
    targets.extend([live_runs(samples), waiting_runs(samples), cancel(samples)]);
    targets.extend(instructions(samples));
    targets.extend(calls::targets(samples));
    targets.extend(client(samples));
    targets.extend(hook(samples));
    targets.extend(console(samples));
    verdict::table(targets)
}

fn one_run(samples: &Samples, size: u32, limit: f64) -> Target {
    let step = samples.micros(Probe::stepgate(ONE_RUN_STEPS, size));
    let figure = Figure::ratio(step, samples.floor());
    let size = bytes(size.into());
    let measure = format!("A step of one run, {size} results");
    Target::new(measure, Bound::AtMost(limit), "× floor", figure)
}

fn syncs(samples: &Samples, model: bool, count: f64) -> Target {
    let probe = Probe::Syncs { model };
    let counts = (samples.median(probe, |reading| reading.syncs_per_step))
        .zip(samples.median(probe, |reading| reading.all_syncs_per_step));
    let kind = if model { "model-backed" } else { "scripted" };
    Target {
        measure: format!("Syncs per {kind} step, checkpoints aside"),
        bound: Bound::Exactly(count),
        unit: "",
        figure: counts
            .map(|(own, all)| Figure::based_on(own, format!("{} with them", number(all))))
            .ok_or("strace is missing, or may not trace here"),
    }
}

fn concurrent(samples: &Samples) -> Target {
    let runs = CONCURRENT_RUNS;
    let step = samples.micros(Probe::Concurrent { runs });
    let figure = Figure::speed_up(step, samples.floor());
    let measure = format!("Steps per floor commit, {runs} concurrent runs");
    Target::new(measure, Bound::AtLeast(4.5), "", figure)
}

fn long_run(samples: &Samples) -> Target {
    let step = |steps| samples.micros(Probe::stepgate(steps, SMALL));
    let figure = Figure::ratio(step(LONG_STEPS), step(SHORT_STEPS));
    let long = whole(LONG_STEPS.into());
    let measure = format!("Step cost at {long} steps against {SHORT_STEPS}");
    Target::new(measure, Bound::AtMost(1.2), "×", figure)
}

fn storage(samples: &Samples, size: u32, limit: f64) -> Target {
    let grown = samples.median(Probe::stepgate(ONE_RUN_STEPS, size), |run| run.db_bytes);
    let figure = grown.map(|grown| Figure::plain(grown / f64::from(ONE_RUN_STEPS) / KIB));
    let measure = format!("Storage per step, {} results", bytes(size.into()));
    Target::new(measure, Bound::AtMost(limit), "KiB", figure)
}

fn resume(samples: &Samples) -> Target {
    let measure = format!("Resuming a run of {} steps", whole(LONG_STEPS.into()));
    let figure = millis(samples, Probe::Resume).map(Figure::plain);
    Target::new(measure, Bound::Under(150.0), "ms", figure)
}

fn recheck(samples: &Samples) -> Target {
    let measure = format!(
        "`recheck` of {} calls, whole process",
        whole(RECHECKED_CALLS.into())
    );
    let figure = millis(samples, Probe::Recheck).map(Figure::plain);
    Target::new(measure, Bound::Under(5000.0), "ms", figure)
}

/// These are left out if nothing was counted.
fn instructions(samples: &Samples) -> Vec<Target> {
    let target = |what: &str, of: fn(&Reading) -> Option<f64>| {
        let count = |commit| samples.median(Probe::Instructions(commit), of);
        let (now, before) = (count(Commit::This)?, count(Commit::Released)?);
        let figure = Figure::based_on(
            now / before,
            format!("{} against {}", whole(now), whole(before)),
        );
        let measure = format!("Instructions for {what}");
        Some(Target::new(
            measure,
            Bound::AtMost(0.5),
            "× the release",
            Some(figure),
        ))
    };
    let step = target("a step", |it| it.per_step);
    step.into_iter()
        .chain(target("a call through the proxy", |it| it.per_call))
        .collect()
}

/// The first target is left out if LangGraph was not measured.
fn client(samples: &Samples) -> impl Iterator<Item = Target> {
    let read = |of: fn(&Reading) -> Option<f64>| samples.median(Probe::Client, of);
    let step = samples.micros(Probe::compared(Runtime::LangGraph, SMALL));
    let added = step.map(|step| {
        let measure = "What the Python client adds to an allowed mutation".to_owned();
        let figure = Figure::ratio(read(|it| it.added_us), Some(step));
        Target::new(measure, Bound::AtMost(0.33), "× a LangGraph step", figure)
    });
    let measure = format!("Its call of a slow tool, in {CONCURRENT_RUNS} conversations at once");
    let [alone, at_once] = [
        read(|it| Some(it.slow_us?[0])),
        read(|it| Some(it.slow_us?[1])),
    ];
    let figure = Figure::ratio(at_once, alone);
    let at_once = Target::new(measure, Bound::AtMost(2.0), "× in one", figure);
    added.into_iter().chain([at_once])
}

/// These are left out if the guards were not measured.
fn hook(samples: &Samples) -> Vec<Target> {
    let read = |of: fn(&Reading) -> Option<f64>| samples.median(Probe::Hook, of).map(|ms| ms * 1e3);
    let Some(guard) = read(|it| it.guards_ms?.into_iter().reduce(f64::min)) else {
        return Vec::new();
    };
    let target = |when: &str, of| {
        let measure = format!("The hook {when} a coding agent's call, whole process");
        let figure = Figure::ratio(read(of), Some(guard));
        Target::new(measure, Bound::AtMost(0.2), "× the faster guard", figure)
    };
    vec![
        target("before", |it| Some(it.hook_ms?[0])),
        target("after", |it| Some(it.hook_ms?[1])),
    ]
}

fn console(samples: &Samples) -> [Target; 6] {
    let page = |measure: String, of| {
        let figure = samples.median(Probe::Console, of).map(Figure::plain);
        Target::new(measure, Bound::AtMost(50.0), "ms", figure)
    };
    let (stored, steps) = (whole(STORED_RUNS.into()), whole(LONG_STEPS.into()));
    [
        page(
            format!("The console's inbox with {stored} runs stored"),
            |pages| pages.inbox_ms,
        ),
        page("Its list of those runs".to_owned(), |pages| pages.runs_ms),
        page(
            format!("Its page of a run of {steps} steps, among them"),
            |pages| pages.run_ms,
        ),
        page("Its page of that run's approval".to_owned(), |pages| {
            pages.approval_ms
        }),
        page(
            format!("Its slowest page with {stored} single calls stored"),
            |pages| pages.calls_ms,
        ),
        page("Its slowest search of those".to_owned(), |pages| {
            pages.search_ms
        }),
    ]
}

/// A command is as slow as the slowest of its forms.
fn command(samples: &Samples, forms: &[&'static str]) -> Target {
    let slowest = (forms.iter())
        .filter_map(|form| Some((form, millis(samples, Probe::Command(form))?)))
        .max_by(|(_, one), (_, other)| one.total_cmp(other));
    let figure = slowest.map(|(form, value)| Figure {
        value,
        basis: (forms.len() > 1).then(|| format!("`{form}`, the slowest of {}", forms.len())),
    });
    let stored = whole(STORED_RUNS.into());
    let measure = format!("`{}` with {stored} runs stored, whole process", forms[0]);
    Target::new(measure, Bound::Under(30.0), "ms", figure)
}

fn live_runs(samples: &Samples) -> Target {
    let peak = samples.median(Probe::Concurrent { runs: LIVE_RUNS }, |all| {
        all.peak_rss_kib
    });
    let figure = peak.map(|kib| Figure::plain(kib / KIB));
    let runs = whole(LIVE_RUNS.into());
    let measure = format!("Peak memory, {runs} live runs of {SHORT_STEPS} steps");
    Target::new(measure, Bound::Under(200.0), "MiB", figure)
}

/// Resident memory moves by whole pages and with the allocator's state, so "none" needs a margin.
fn waiting_runs(samples: &Samples) -> Target {
    let each = samples.median(Probe::Waiting, |reading| {
        Some((reading.rss_kib_after? - reading.rss_kib_before?) * KIB / reading.runs?)
    });
    let measure = "Memory per waiting run (none, within noise)".to_owned();
    Target::new(measure, Bound::Under(64.0), "B", each.map(Figure::plain))
}

fn cancel(samples: &Samples) -> Target {
    let measure = "A cancel from another process, against a loop stepping flat out".to_owned();
    let figure = millis(samples, Probe::Cancel).map(Figure::plain);
    Target::new(measure, Bound::AtMost(100.0), "ms", figure)
}

fn millis(samples: &Samples, probe: Probe) -> Option<f64> {
    samples.median(probe, |reading| reading.ms)
}
