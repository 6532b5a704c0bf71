//! Caps: exact limits on a sum or a count, across runs and processes.
//!
//! This module says what a cap counts and what it answers. The totals are kept by the ledger.

mod amount;
mod record;
mod window;

use std::collections::BTreeSet;
use std::fmt;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use stepgate_text::{contain, describe};

use crate::{BoxError, HistoryQuery, Json, Period, Policy, PolicyInput, ToolNames, Verdict};
pub use amount::Amount;
pub use record::CapUse;
pub(crate) use record::{Charge, Charges, Tag};
pub(crate) use window::Window;

/// A limit on how much some calls may add up to, or on how many there may be.
///
/// ```
/// # use std::time::Duration;
/// # use stepgate_core::Cap;
/// // No customer is refunded more than 500 in any 24 hours.
/// let cap = Cap::new("daily-refunds", 500)
///     .tool("refund")
///     .sum("amount")
///     .by("customer")
///     .window(Duration::from_secs(24 * 3600));
/// assert_eq!(cap.to_string(), "500 in any 24h");
/// ```
///
/// Give it to [`GateBuilder::cap`](crate::GateBuilder::cap). It holds across all runs and processes
/// that share the store. A call is charged in the commit that lets it start, and the charge is given
/// back if the call surely had no effect. A cap that is new to a store counts the calls on record
/// before it admits any.
#[derive(Clone)]
#[must_use]
pub struct Cap {
    name: String,
    max: Amount,
    tools: ToolNames,
    sum: Option<String>,
    by: Option<String>,
    custom: Option<(String, Measurer)>,
    window: Window,
    asks: bool,
    /// See [`id`](Self::id), which every call needs several times.
    id: OnceLock<Tag>,
}

type Measurer = Arc<dyn Fn(&PolicyInput<'_>) -> Result<Option<Measure>, BoxError> + Send + Sync>;

/// What one call counts for under a cap.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Measure {
    /// Calls with the same key share a total.
    pub key: Json,
    /// What the call adds to that total.
    pub amount: Amount,
}

impl Cap {
    /// A cap that counts all calls, of every tool and for all time, and denies those past `max`.
    pub fn new(name: impl Into<String>, max: impl Into<Amount>) -> Self {
        Self {
            name: name.into(),
            max: max.into(),
            tools: ToolNames::default(),
            sum: None,
            by: None,
            custom: None,
            window: Window::Per(Period::Total),
            asks: false,
            id: OnceLock::new(),
        }
    }

    /// Counts only the calls of this tool, or of those that match a glob such as `refund_*`. Call it
    /// again to add more.
    pub fn tool(mut self, name: impl Into<String>) -> Self {
        self.tools.add(name.into());
        self.changed()
    }

    /// Adds up this argument, in place of counting calls. A call in which it is missing, negative or
    /// not a number is denied.
    pub fn sum(mut self, argument: impl Into<String>) -> Self {
        self.sum = Some(argument.into());
        self.changed()
    }

    /// Keeps one total for each value of this argument. A call that lacks it is denied.
    pub fn by(mut self, argument: impl Into<String>) -> Self {
        self.by = Some(argument.into());
        self.changed()
    }

    /// Works out each call's key and amount with a function, in place of [`sum`](Self::sum) and
    /// [`by`](Self::by). With `None` the call is not counted, and with an error it is denied.
    ///
    /// The function is also given the calls on record, with no scope's history. Change `version`
    /// whenever you change what it answers, and they are counted again.
    pub fn measured_by<F>(mut self, version: impl Into<String>, measure: F) -> Self
    where
        F: Fn(&PolicyInput<'_>) -> Result<Option<Measure>, BoxError> + Send + Sync + 'static,
    {
        self.custom = Some((version.into(), Arc::new(measure)));
        self.changed()
    }

    /// Counts the calls that started within this long before now.
    pub fn window(mut self, span: Duration) -> Self {
        self.window = Window::Sliding(span);
        self.changed()
    }

    /// Counts the calls of the current calendar period, in UTC.
    pub fn per(mut self, period: Period) -> Self {
        self.window = Window::Per(period);
        self.changed()
    }

    /// Asks a person about a call that would pass the maximum, in place of denying it.
    pub fn requiring_approval(mut self) -> Self {
        self.asks = true;
        self
    }

    /// Its name, which its verdicts carry as their rule.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The most that a total may be.
    pub fn max(&self) -> &Amount {
        &self.max
    }

    /// The cap's objection to a call, if it has one. This is for a [`Policy`] that has caps of its
    /// own. A call that starts is charged to each cap that was asked about it.
    pub fn judge(&self, request: &PolicyInput<'_>) -> Option<Verdict> {
        if !self.covers(request.tool().name()) || !request.would_be_charged() {
            return None;
        }
        let name = &self.name;
        let verdict = match self.measure(request) {
            Err(why) => Verdict::failed(format!("The cap `{name}` cannot count this call: {why}.")),
            Ok(Some(charge)) if charge.amount.is_negative() => {
                Verdict::deny(format!("The cap `{name}` takes no negative amount."))
            }
            Ok(charge) => {
                let over = request
                    .lookups()
                    .charge(self, charge)
                    .filter(|it| !it.fits())?;
                if self.asks {
                    // An approval's hash covers its reason, so a total in it would void the approval
                    // whenever another call started.
                    let reason = format!("This call goes past the cap `{name}` of {self}.");
                    Verdict::require_approval()
                        .with_reason(reason)
                        .asking_every_time()
                } else {
                    Verdict::deny(self.denial(&over))
                }
            }
        };
        Some(verdict.with_rule(name))
    }

    fn denial(&self, over: &CapUse) -> String {
        let CapUse { name, amount, .. } = over;
        let outlook = match over.frees_at {
            _ if *amount > self.max => "It can never fit.".to_owned(),
            // To the next second, so that the time is never too early.
            Some(at) => format!(
                "More frees up at {:.19}Z.",
                at.plus(Duration::from_micros(999_999))
            ),
            None if self.window == Window::Per(Period::Total) => "No more frees up.".to_owned(),
            None => "More frees up as earlier calls stop counting.".to_owned(),
        };
        let left = over.left();
        format!(
            "The cap `{name}` allows {self}. This call needs {amount}, and {left} is left. {outlook}"
        )
    }

    pub(crate) fn measure(&self, request: &PolicyInput<'_>) -> Result<Option<Charge>, String> {
        let measure = match &self.custom {
            Some((_, custom)) => contain(|| custom(request))
                .map_err(|panic| format!("it {panic}"))?
                .map_err(|error| describe(&*error))?,
            None => Some(self.measure_arguments(request.args())?),
        };
        Ok(measure.map(|Measure { key, amount }| Charge {
            key: Tag::of_key(&key),
            amount,
        }))
    }

    fn measure_arguments(&self, args: &Json) -> Result<Measure, String> {
        let argument = |name: &str| {
            let mut arguments = args.entries().into_iter().flatten();
            let found = arguments.find_map(|(key, value)| (key == name).then_some(value));
            let found = found.filter(|value| !value.is_null());
            found.ok_or_else(|| format!("there is no argument `{name}`"))
        };
        let amount = match &self.sum {
            Some(name) => {
                Amount::of(&argument(name)?).ok_or_else(|| format!("`{name}` is not a number"))?
            }
            None => Amount::from(1),
        };
        let key = self.by.as_deref().map(argument).transpose()?;
        Ok(Measure {
            key: key.unwrap_or_default(),
            amount,
        })
    }

    /// A hash of everything that the cap's totals depend on. A new name or maximum keeps the same
    /// totals.
    pub(crate) fn id(&self) -> Tag {
        self.id.get_or_init(|| self.hash()).clone()
    }

    fn changed(mut self) -> Self {
        self.id.take();
        self
    }

    fn hash(&self) -> Tag {
        let window = match self.window {
            Window::Sliding(span) => span.as_micros().to_string(),
            Window::Per(period) => period.to_string(),
        };
        let custom = self.custom.as_ref().map(|(version, _)| version);
        let counted = serde_json::json!([self.tools, self.sum, self.by, custom, window]);
        Tag::of(&[b"stepgate.cap.1", Json::from(counted).as_str().as_bytes()])
    }

    pub(crate) fn covers(&self, tool: &str) -> bool {
        self.tools.matches(tool)
    }

    pub(crate) fn tools(&self) -> &ToolNames {
        &self.tools
    }

    pub(crate) fn span(&self) -> Window {
        self.window
    }

    /// The first of its tools' names or globs that none of `offered` matches.
    pub(crate) fn unknown_tool(&self, offered: &BTreeSet<&str>) -> Option<&str> {
        self.tools.first_without(offered)
    }
}

/// Its limit, as in `500 in any 24h`, `10 per day` or `500 in total`.
impl fmt::Display for Cap {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.max, self.window)
    }
}

impl fmt::Debug for Cap {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Cap({}: {self})", self.name)
    }
}

/// A policy whose verdicts a cap can only make stricter.
pub(crate) struct Capped(pub(crate) Arc<dyn Policy>, pub(crate) Cap);

impl Policy for Capped {
    fn judge(&self, request: &PolicyInput<'_>) -> Result<Verdict, BoxError> {
        let verdict = self.0.judge(request)?;
        Ok(match self.1.judge(request) {
            Some(objection) => verdict.or_stricter(objection),
            None => verdict,
        })
    }

    fn identity(&self) -> &str {
        self.0.identity()
    }

    fn reads(&self) -> Vec<HistoryQuery> {
        self.0.reads()
    }

    fn caps(&self) -> Vec<Cap> {
        [self.0.caps(), vec![self.1.clone()]].concat()
    }
}
