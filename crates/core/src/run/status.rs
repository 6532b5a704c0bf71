//! The words for where a run, a call and an approval stand.

use crate::value::words;

words! {
    /// Where a run stands.
    RunStatus as "status" {
        /// It can go on, and nobody holds it.
        Queued = "queued",
        /// An executor holds it, or did until it died.
        Running = "running",
        /// It needs an approval, a reply or a child's result.
        Waiting = "waiting",
        /// It starts nothing until it is resumed.
        Paused = "paused",
        /// It met its goal.
        Completed = "completed",
        /// It ended without meeting its goal.
        Failed = "failed",
        /// An operator ended it.
        Cancelled = "cancelled",
    }
}

impl RunStatus {
    /// Whether the run is over.
    pub fn is_final(self) -> bool {
        matches!(self, Self::Completed | Self::Failed | Self::Cancelled)
    }
}

words! {
    /// What a waiting run needs.
    WaitingFor as "wait" {
        /// A person's decision.
        Approval = "approval",
        /// The user's answer to a question.
        Reply = "reply",
        /// The end of a child run.
        Child = "child",
    }
}

words! {
    /// The most pressing thing that a run needs of a person.
    Need as "need" {
        /// Word of an unknown outcome. A run that has ended may still need it.
        Outcome = "outcome",
        /// An approval.
        Approval = "approval",
        /// The answer to a question.
        Reply = "reply",
    }
}

words! {
    /// Why a run ended or was paused.
    Reason as "reason" {
        /// The goal was met.
        GoalCompleted = "goal_completed",
        /// The agent gave up.
        GoalFailed = "goal_failed",
        /// It reached `max_steps`.
        LimitSteps = "limit_steps",
        /// It reached `max_model_calls`.
        LimitModelCalls = "limit_model_calls",
        /// A request did not fit `max_tokens`.
        LimitTokens = "limit_tokens",
        /// A request did not fit `max_cost`, or the scope's budget.
        LimitCost = "limit_cost",
        /// It reached `max_active_time`.
        LimitActiveTime = "limit_active_time",
        /// It reached `max_elapsed_time`.
        LimitElapsedTime = "limit_elapsed_time",
        /// It reached `max_consecutive_failures`.
        RepeatedToolFailures = "repeated_tool_failures",
        /// It reached `loop_threshold`.
        LoopDetected = "loop_detected",
        /// One holder after another died before it got any further, so a worker set it aside.
        RepeatedCrashes = "repeated_crashes",
        /// A tool, a completion check or a provider's usage policy paused it, for a person to look at.
        NeedsPerson = "needs_person",
        /// The policy ended it.
        PolicyAbort = "policy_abort",
        /// A tool ended it.
        ToolAbort = "tool_abort",
        /// A person rejected a request.
        ApprovalRejected = "approval_rejected",
        /// Nobody decided in time.
        ApprovalExpired = "approval_expired",
        /// An operator cancelled it, or its parent ended.
        OperatorCancelled = "operator_cancelled",
        /// A reconciler found something that the run cannot account for.
        ReconcileConflict = "reconcile_conflict",
        /// The provider is down, or the account or key does not work.
        ModelUnavailable = "model_unavailable",
        /// The agent could not decide.
        AgentError = "agent_error",
        /// A part of the runtime other than the agent or a tool failed.
        InternalError = "internal_error",
    }
}

impl Reason {
    /// The status of a run that ends for this reason.
    pub fn final_status(self) -> RunStatus {
        match self {
            Self::GoalCompleted => RunStatus::Completed,
            Self::OperatorCancelled => RunStatus::Cancelled,
            _ => RunStatus::Failed,
        }
    }
}

words! {
    /// Where a call stands.
    CallStatus as "call status" {
        /// It has not started, and nobody is being asked about it.
        Proposed = "proposed",
        /// It named no tool, or its arguments failed their check.
        Invalid = "invalid",
        /// The policy refused it.
        Denied = "denied",
        /// A person is being asked.
        AwaitingApproval = "awaiting_approval",
        /// A person refused it.
        Rejected = "rejected",
        /// Its intent is recorded and its answer is not.
        Executing = "executing",
        /// It did its work.
        Succeeded = "succeeded",
        /// It is known not to have done its work.
        Failed = "failed",
        /// It was started and may or may not have had its effect.
        Unknown = "unknown",
        /// It was passed over.
        Skipped = "skipped",
    }
}

words! {
    /// Where an approval stands.
    ApprovalStatus as "approval status" {
        /// It waits for a decision.
        Pending = "pending",
        /// It is granted and not yet used.
        Granted = "granted",
        /// It has been used.
        Spent = "spent",
        /// A person said no.
        Rejected = "rejected",
        /// The unknown outcome that it asked about is settled.
        Resolved = "resolved",
        /// Its time ran out.
        Expired = "expired",
        /// Its subject changed or does not need it any more.
        Void = "void",
    }
}
