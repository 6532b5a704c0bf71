//! What can go wrong around the core.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Fault {
    /// A process dies. What it had sent to the store or a tool may still arrive.
    Crash,
    /// Every process dies, and commits that were not yet synced are lost.
    PowerCut,
    /// A process stands still, often for longer than a lease.
    Stall,
    /// A process cannot reach the store for a while.
    Outage,
    /// A process's clock is set forward or back.
    ClockJump,
    /// The clock that leases are judged by is set forward.
    StoreClockAhead,
    /// That clock is set back.
    StoreClockBack,
    /// One operation on the store fails.
    StoreError,
    /// A commit lands, and its sender is told that it failed.
    LostAcknowledgement,
    /// A commit's sender is told that it failed, and it lands some time after.
    LateCommit,
    /// A tool errs, panics or hangs, before or after its effect.
    ToolTrouble,
    /// A model fails, or misreports its usage.
    ModelTrouble,
    /// A caller drops a turn or a future, or interrupts its session.
    FickleCaller,
    /// An operator pauses, steers or cancels, or answers wrongly or late.
    Meddling,
}

impl Fault {
    /// Each fault, with its name in a tally and the most that its chance is at one opportunity.
    pub(super) const ALL: [(Self, &str, f64); 14] = [
        (Self::Crash, "fault: crash", 0.03),
        (Self::PowerCut, "fault: power cut", 0.005),
        (Self::Stall, "fault: stall", 0.04),
        (Self::Outage, "fault: store outage", 0.01),
        (Self::ClockJump, "fault: clock jump", 0.02),
        (Self::StoreClockAhead, "fault: store's clock ahead", 0.01),
        (Self::StoreClockBack, "fault: store's clock back", 0.002),
        (Self::StoreError, "fault: store error", 0.3),
        (
            Self::LostAcknowledgement,
            "fault: lost acknowledgement",
            0.4,
        ),
        (Self::LateCommit, "fault: late commit", 0.3),
        (Self::ToolTrouble, "fault: tool trouble", 0.9),
        (Self::ModelTrouble, "fault: model trouble", 0.5),
        (Self::FickleCaller, "fault: fickle caller", 0.4),
        (Self::Meddling, "fault: meddling", 0.3),
    ];
}
