//! Trying the rules on a call, and making one verdict of their answers.

use std::sync::Arc;

use serde::Deserialize;
use serde_json::json;
use stepgate_core::{
    Approvers, BoxError, Cap, Digest, Effect, EffectPolicy, Groups, HistoryQuery, Json, Outcome,
    Policy, PolicyInput, Question, ToolSpec, Verdict,
};

use crate::condition::{Evaluator, Library};
use crate::flow::Flow;
use crate::{PolicyError, PolicyTable, Rule};

/// A policy made of rules, whose order does not matter.
///
/// The strictest rule that matches a call decides it, and where none does, the default for its
/// tool's effect. A rule whose condition fails denies the call. A cap and the flow rule can only make
/// that stricter.
#[derive(Clone, Debug)]
pub struct RulePolicy {
    defaults: EffectPolicy,
    flow: Option<Flow>,
    /// Sorted by name, so that nothing depends on the order in which they were written.
    rules: Vec<Rule>,
    caps: Vec<Rule>,
    library: Arc<Library>,
    warnings: Vec<PolicyError>,
    identity: String,
    members: Option<Members>,
}

/// Gives today's groups.
#[derive(Clone)]
struct Members(Arc<dyn Fn() -> Arc<Groups> + Send + Sync>);

impl std::fmt::Debug for Members {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("Members")
    }
}

/// What a rule that matched, or a cap that objects, has to say.
struct Answer<'a> {
    rule: &'a Rule,
    outcome: Outcome,
    /// False if the call is denied because evaluation failed.
    is_deliberate: bool,
    reason: Option<String>,
}

impl<'a> Answer<'a> {
    fn of_rule(rule: &'a Rule, held: Result<(), String>) -> Self {
        let (name, is_deliberate) = (&rule.name, held.is_ok());
        let reason = match (held, &rule.reason) {
            (Err(why), _) => Some(format!("The rule `{name}` could not be worked out: {why}.")),
            (Ok(()), None) if rule.outcome >= Outcome::Deny => {
                Some(format!("The rule `{name}` forbids it."))
            }
            (Ok(()), reason) => reason.clone(),
        };
        let outcome = if is_deliberate {
            rule.outcome
        } else {
            Outcome::Deny
        };
        Self {
            rule,
            outcome,
            is_deliberate,
            reason,
        }
    }

    fn of_cap(rule: &'a Rule, objection: &Verdict) -> Self {
        let reasons = objection.reason().into_iter().chain(rule.reason.as_deref());
        Self {
            rule,
            outcome: objection.outcome(),
            is_deliberate: !objection.is_failure(),
            reason: Some(Vec::from_iter(reasons).join(" ")),
        }
    }
}

impl RulePolicy {
    /// Reads the `[policy]` table of a TOML document, and checks it against `tools`.
    pub fn parse(source: &str, tools: &[ToolSpec]) -> Result<Self, PolicyError> {
        #[derive(Deserialize)]
        struct Document {
            policy: PolicyTable,
        }

        let document: Document = toml::from_str(source).map_err(|error| {
            let offset = error.span().map_or(0, |span| span.start);
            PolicyError::at(source, offset, error.message())
        })?;
        document.policy.compile(source, tools)
    }

    pub(crate) fn new(
        (defaults, flow): (EffectPolicy, Option<Flow>),
        mut rules: Vec<Rule>,
        mut caps: Vec<Rule>,
        library: Arc<Library>,
        warnings: Vec<PolicyError>,
    ) -> Self {
        rules.sort_by(|a, b| a.name.cmp(&b.name));
        caps.sort_by(|a, b| a.name.cmp(&b.name));
        Self {
            defaults,
            flow,
            rules,
            caps,
            library,
            warnings,
            identity: String::new(),
            members: None,
        }
        .identified()
    }

    /// The policy as it would be if no rule were in shadow mode.
    #[must_use]
    pub fn enforcing_shadows(mut self) -> Self {
        (self.rules.iter_mut().chain(&mut self.caps)).for_each(|rule| rule.is_shadow = false);
        self.identified()
    }

    /// Has it ask `groups` for a group's members each time, since they change more often than rules do.
    #[must_use]
    pub fn with_members(
        mut self,
        groups: impl Fn() -> Arc<Groups> + Send + Sync + 'static,
    ) -> Self {
        self.members = Some(Members(Arc::new(groups)));
        self
    }

    fn approvers(&self, rule: &Rule, requester: Option<&str>) -> Option<Approvers> {
        let written = rule.approvers(requester)?;
        Some(match &self.members {
            Some(Members(groups)) => written.asked_of(&groups()),
            None => written,
        })
    }

    /// The outcome where no rule matches.
    pub fn default_for(&self, effect: Effect) -> Outcome {
        self.defaults.outcome(effect)
    }

    /// What the built-in flow rule answers when it objects, if it is on.
    pub fn flow(&self) -> Option<Outcome> {
        self.flow.as_ref().map(|flow| flow.outcome)
    }

    /// The rules, by name.
    pub fn rules(&self) -> &[Rule] {
        &self.rules
    }

    /// The caps, by name.
    pub fn cap_rules(&self) -> &[Rule] {
        &self.caps
    }

    /// Parts of the policy that are valid, but likely to deny calls by mistake.
    pub fn warnings(&self) -> &[PolicyError] {
        &self.warnings
    }

    /// Sets the identity to a hash of everything that a verdict can depend on.
    fn identified(mut self) -> Self {
        let rules = self.rules.iter().chain(&self.caps).map(|rule| {
            let mut tools: Vec<_> = rule.tools.iter().map(|glob| glob.as_str()).collect();
            tools.sort_unstable();
            json!([
                rule.name,
                tools,
                rule.condition(),
                rule.outcome,
                rule.reason,
                rule.quorum,
                rule.is_shadow
            ])
        });
        let defaults = Effect::ALL.iter().map(|&effect| self.default_for(effect));
        let whole = json!([
            Vec::from_iter(defaults),
            Vec::from_iter(rules),
            self.library.to_hashed()
        ]);
        let mut whole = Json::from(whole).to_string();
        whole.extend(self.caps.iter().filter_map(Rule::limit));
        whole.extend(self.flow.iter().map(|flow| json!(flow).to_string()));
        let hash = Digest::of(whole.as_bytes()).to_string();
        self.identity = format!("rules:{}", &hash[..16]);
        self
    }
}

impl Policy for RulePolicy {
    fn judge(&self, request: &PolicyInput<'_>) -> Result<Verdict, BoxError> {
        let mut evaluator = None;
        let mut answers = Vec::new();
        let tool = request.tool().name();
        for rule in self.rules.iter().filter(|rule| rule.covers(tool)) {
            let holds = match (&rule.when, rule.misfit(request.tool())) {
                (_, Some(why)) => Err(why),
                (Some(when), None) => evaluator
                    .get_or_insert_with(|| Evaluator::new(&self.library, request))
                    .holds(when),
                (None, None) => Ok(true),
            };
            if holds != Ok(false) {
                answers.push(Answer::of_rule(rule, holds.map(drop)));
            }
        }
        // A rule that matches replaces the default. A cap never does, or it could soften a denial.
        let mildest = if answers.iter().all(|answer| answer.rule.is_shadow) {
            self.default_for(request.tool().effect())
        } else {
            Outcome::Allow
        };
        for rule in &self.caps {
            if let Some(why) = rule.misfit(request.tool()) {
                answers.push(Answer::of_rule(rule, Err(why)));
            }
            let objection = rule.cap.as_ref().and_then(|(cap, _)| cap.judge(request));
            let objection = objection.filter(|objection| objection.outcome() >= mildest);
            answers.extend(objection.map(|objection| Answer::of_cap(rule, &objection)));
        }

        let is_shadow = |answer: &Answer<'_>| answer.rule.is_shadow;
        let (shadows, enforced): (Vec<_>, Vec<_>) = answers.into_iter().partition(is_shadow);
        let approvers = |rule: &Rule| self.approvers(rule, request.run().requester());
        let mut verdict = match strictest(&enforced, &approvers) {
            Some(verdict) => verdict,
            None => self.defaults.judge(request)?,
        };
        let flow = self
            .flow
            .as_ref()
            .filter(|flow| flow.outcome >= verdict.outcome());
        if let Some(objection) = flow.and_then(|flow| flow.judge(request)) {
            verdict = verdict.or_stricter(objection);
        }
        let shadows = shadows
            .chunks(1)
            .filter_map(|alone| strictest(alone, &approvers));
        Ok(shadows.fold(verdict, Verdict::with_shadow))
    }

    fn reads(&self) -> Vec<HistoryQuery> {
        let of_flow = (self.flow.iter()).flat_map(|_| {
            [
                HistoryQuery::user_messages(),
                HistoryQuery::system_prompts(),
            ]
        });
        self.library.reads().into_iter().chain(of_flow).collect()
    }

    fn caps(&self) -> Vec<Cap> {
        let caps = self.caps.iter().filter_map(|rule| rule.cap.as_ref());
        caps.map(|(cap, _)| cap.clone()).collect()
    }

    fn identity(&self) -> &str {
        &self.identity
    }
}

/// Merges the strictest answers into one verdict, with the first rule's name and every rule's reason.
fn strictest(
    answers: &[Answer<'_>],
    approvers_of: &dyn Fn(&Rule) -> Option<Approvers>,
) -> Option<Verdict> {
    // A deliberate denial outranks one that comes from a failure.
    let rank = |answer: &Answer<'_>| (answer.outcome, answer.is_deliberate);
    let top @ (outcome, is_deliberate) = answers.iter().map(rank).max()?;
    let winners = Vec::from_iter(answers.iter().filter(|answer| rank(answer) == top));

    let mut approvers: Option<Approvers> = None;
    let mut reasons = Vec::new();
    for Answer { rule, reason, .. } in &winners {
        let name = &rule.name;
        reasons.extend(reason.as_deref().filter(|reason| !reasons.contains(reason)));
        let is_asked = outcome == Outcome::RequireApproval;
        if let Some(needed) = approvers_of(rule).filter(|_| is_asked) {
            if !needed.is_attainable() {
                let reason = format!("It needs approval by {needed}, which cannot be had.");
                return Some(Verdict::deny(reason).with_rule(name));
            }
            approvers = Some(match approvers {
                Some(earlier) => earlier.and(needed),
                None => needed,
            });
        }
    }

    let reason = reasons.join(" ");
    let verdict = if !is_deliberate {
        Verdict::failed(reason)
    } else if reason.is_empty() {
        Verdict::new(outcome)
    } else {
        Verdict::new(outcome).with_reason(reason)
    };
    let mut verdict = verdict.with_approvers(approvers.unwrap_or_default());
    if outcome == Outcome::RequireApproval {
        verdict = verdict.with_questions(winners.iter().map(|it| Question::of(&it.rule.name)));
    }
    if winners.iter().any(|answer| answer.rule.cap.is_some()) {
        verdict = verdict.asking_every_time();
    }
    Some(verdict.with_rule(&winners.first()?.rule.name))
}
