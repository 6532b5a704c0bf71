//! What is measured, and in which order.

pub(super) const SMALL: u32 = 64;
pub(super) const LARGE: u32 = 8 * 1024;

pub(super) const FLOOR_COMMITS: u32 = 2_000;
pub(super) const ONE_RUN_STEPS: u32 = 1_000;
pub(super) const SHORT_STEPS: u32 = 100;
pub(super) const LONG_STEPS: u32 = 10_000;
pub(super) const CONCURRENT_RUNS: u32 = 64;
pub(super) const LIVE_RUNS: u32 = 1_000;
pub(super) const STORED_RUNS: u32 = 100_000;
pub(super) const FINISHED_RUNS: u32 = 1_000_000;
pub(super) const APPROVALS: u32 = 100;
pub(super) const RECHECKED_CALLS: u32 = 100_000;

/// How many of the rounds take the probes that are slow, or that hardly vary.
const HEAVY_ROUNDS: usize = 3;

/// Who is measured.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Contestants {
    Alone,
    WithPeers,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, derive_more::Display)]
pub(super) enum Runtime {
    Stepgate,
    #[display("agentplane")]
    Agentplane,
    #[display("DBOS, WAL")]
    Dbos,
    #[display("LangGraph, delta channel")]
    LangGraphDelta,
    LangGraph,
}

impl Runtime {
    pub(super) const ALL: [Self; 5] = [
        Self::Stepgate,
        Self::Agentplane,
        Self::Dbos,
        Self::LangGraphDelta,
        Self::LangGraph,
    ];
}

/// What makes the floor's commits.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Language {
    Rust,
    Python,
}

impl Language {
    pub(super) const ALL: [Self; 2] = [Self::Rust, Self::Python];
}

/// Whose instructions are counted.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Commit {
    This,
    Released,
}

/// Stands in a command for the id of a stored run.
pub(super) const RUN: &str = "RUN";

/// The forms of each command that is timed against the stored runs.
pub(super) const COMMANDS: [&[&str]; 3] = [
    &[
        "runs",
        "runs --status waiting",
        "runs --status completed",
        "runs --reason limit_cost",
        "runs --json",
    ],
    &["approvals", "approvals --json"],
    &["show RUN"],
];

/// One measurement, taken in a process of its own.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Probe {
    Floor(Language),
    Steps {
        runtime: Runtime,
        steps: u32,
        result_bytes: u32,
    },
    /// So many of Stepgate's short runs at once.
    Concurrent {
        runs: u32,
    },
    Syncs {
        model: bool,
    },
    Resume,
    Waiting,
    Cancel,
    Recheck,
    Proxy,
    Api,
    Instructions(Commit),
    /// Calls through the Python client.
    Client,
    /// The hook of a coding CLI, beside two guards.
    Hook,
    Console,
    Command(&'static str),
    Postgres(OnServer),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum OnServer {
    Floor,
    OneRun,
    Concurrent,
    Wake,
    Claim,
    Calls,
    Dbos,
}

impl Probe {
    pub(super) fn stepgate(steps: u32, result_bytes: u32) -> Self {
        Self::Steps {
            runtime: Runtime::Stepgate,
            steps,
            result_bytes,
        }
    }

    /// The run that runtimes are compared on.
    pub(super) fn compared(runtime: Runtime, result_bytes: u32) -> Self {
        Self::Steps {
            runtime,
            steps: SHORT_STEPS,
            result_bytes,
        }
    }
}

/// The probes of the round numbered `index`, from 0.
pub(super) fn round(index: usize, field: Contestants) -> Vec<Probe> {
    let floors = Language::ALL.map(Probe::Floor);
    let sizes = [SMALL, LARGE];

    let mut probes = Vec::from(floors);
    probes.extend(sizes.map(|size| Probe::stepgate(ONE_RUN_STEPS, size)));

    probes.push(Probe::Concurrent {
        runs: CONCURRENT_RUNS,
    });
    probes.push(Probe::stepgate(LONG_STEPS, SMALL));
    probes.extend(floors);
    match field {
        Contestants::Alone => probes.push(Probe::stepgate(SHORT_STEPS, SMALL)),
        Contestants::WithPeers => {
            for runtime in Runtime::ALL {
                probes.extend(sizes.map(|size| Probe::compared(runtime, size)));
            }
        }
    }
    probes.extend([Probe::Client, Probe::Cancel]);
    probes.extend(COMMANDS.concat().into_iter().map(Probe::Command));

    // Alternate the order, so that no probe always runs right after the same other probe.
    if index % 2 == 1 {
        probes.reverse();
    }
    if index < HEAVY_ROUNDS {
        probes.extend([false, true].map(|model| Probe::Syncs { model }));
        probes.push(Probe::Concurrent { runs: LIVE_RUNS });
        probes.extend((field == Contestants::WithPeers).then_some(Probe::Hook));
        probes.extend([Probe::Resume, Probe::Waiting, Probe::Recheck]);
    }
    if index == 0 {
        probes.extend([Probe::Proxy, Probe::Api, Probe::Console]);
        if field == Contestants::WithPeers {
            probes.extend([Commit::This, Commit::Released].map(Probe::Instructions));
        }
    }
    probes
}

/// The same for PostgreSQL, whose rounds come last so that its upkeep disturbs no other probe.
pub(super) fn round_on_server(index: usize, field: Contestants) -> Vec<Probe> {
    let mut probes = vec![
        OnServer::Wake,
        OnServer::OneRun,
        OnServer::Floor,
        OnServer::Concurrent,
    ];
    probes.extend((field == Contestants::WithPeers).then_some(OnServer::Dbos));
    if index % 2 == 1 {
        probes.reverse();
    }
    probes.extend((index < HEAVY_ROUNDS).then_some(OnServer::Claim));
    probes.extend((index == 0).then_some(OnServer::Calls));
    probes.into_iter().map(Probe::Postgres).collect()
}
