//! Flags that several commands share.

use std::net::{Ipv4Addr, SocketAddr};

use clap::Args;
use clap::builder::{NonEmptyStringValueParser, PossibleValuesParser, TypedValueParser};
use stepgate_config::{Span, SpanOrZero};
use stepgate_core::store::{Page, RunQuery};
use stepgate_core::{
    Error, InvalidInput, NewRun, Reader, Reason, RunStatus, RunSummary, Timestamp,
};
use tokio::net::TcpListener;

use crate::exit::Failure;

#[derive(Debug, Args)]
pub(super) struct Actor {
    /// The name to record this under [default: $USER]
    #[arg(long, value_name = "NAME", value_parser = NonEmptyStringValueParser::new())]
    by: Option<String>,
}

impl Actor {
    pub(super) fn name(&self) -> String {
        let login = || std::env::var("USER").ok().filter(|name| !name.is_empty());
        let account = || format!("uid {}", rustix::process::getuid().as_raw());
        self.by.clone().or_else(login).unwrap_or_else(account)
    }
}

#[derive(Clone, Copy, Debug, Default, Args)]
pub(super) struct Paging {
    /// Print at most this many
    #[arg(long, value_name = "N")]
    pub(super) limit: Option<usize>,
    /// Skip this many first
    #[arg(long, value_name = "N", default_value_t = 0)]
    pub(super) offset: usize,
}

impl Paging {
    /// Reads the requested range, in as many pages as it takes.
    pub(super) async fn read<T>(
        self,
        read: impl AsyncFn(Page) -> Result<Vec<T>, Error>,
    ) -> Result<Vec<T>, Error> {
        let limit = self.limit.unwrap_or(usize::MAX);
        let mut items = Vec::new();
        while items.len() < limit {
            let page = Page::new(self.offset.saturating_add(items.len()), limit - items.len());
            let found = read(page).await?;
            let is_last = found.len() < page.limit();
            items.extend(found);
            if is_last {
                break;
            }
        }
        Ok(items)
    }

    /// Like [`read`](Self::read) for runs, which are paged by the last id and not by an offset.
    pub(super) async fn runs(
        self,
        reader: &Reader,
        mut query: RunQuery,
    ) -> Result<Vec<RunSummary>, Error> {
        query.page = Page::new(self.offset, 0);
        reader
            .runs_up_to(query, self.limit.unwrap_or(usize::MAX))
            .await
    }

    /// Reads one page of a store-wide list, unless `--limit` asks for more. If items remain, this also
    /// returns a remark that says how to get them.
    pub(super) async fn first_page<T>(
        self,
        is_json: bool,
        read: impl AsyncFnOnce(Self) -> Result<Vec<T>, Error>,
    ) -> Result<(Vec<T>, Option<String>), Error> {
        let limit = self.limit.unwrap_or(if is_json { 200 } else { 50 });
        let mut with_one_more = self;
        with_one_more.limit = Some(limit.saturating_add(1));
        let mut items = read(with_one_more).await?;
        let next = self.offset.saturating_add(limit);
        let remark = (items.len() > limit)
            .then(|| format!("There are more: add --offset {next}, or raise --limit"));
        items.truncate(limit);
        Ok((items, remark))
    }
}

#[derive(Debug, Args)]
#[command(next_help_heading = "Filters")]
pub(super) struct Filters {
    /// Only runs with one of these statuses
    #[arg(long, value_delimiter = ',', value_parser = word(RunStatus::ALL, RunStatus::as_str))]
    status: Vec<RunStatus>,
    /// Only runs that ended or paused for this reason, such as limit_cost
    #[arg(long, hide_possible_values = true, value_parser = word(Reason::ALL, Reason::as_str))]
    reason: Option<Reason>,
    /// Only runs with this label; may be repeated
    #[arg(long, value_name = "KEY=VALUE", value_parser = label)]
    label: Vec<(String, String)>,
    /// Only runs started longer ago than this, such as 7d
    #[arg(long, value_name = "DURATION")]
    older_than: Option<SpanOrZero>,
    /// Only runs started within this time, such as 2h
    #[arg(long, value_name = "DURATION")]
    newer_than: Option<Span>,
}

impl Filters {
    /// For clap, which lets an argument require or exclude these.
    pub(super) const IDS: [&str; 5] = ["status", "reason", "label", "older_than", "newer_than"];

    /// Every run that matches, oldest first.
    pub(super) async fn runs(&self, reader: &Reader) -> Result<Vec<RunSummary>, Error> {
        reader.all_runs(self.query(Timestamp::now())).await
    }

    pub(super) fn query(&self, now: Timestamp) -> RunQuery {
        let mut query = RunQuery::default();
        query.statuses.clone_from(&self.status);
        query.reason = self.reason;
        query.labels.extend(self.label.iter().cloned());
        query.created_before = self.older_than.map(|age| now.minus(age.0));
        query.created_from = self.newer_than.map(|age| now.minus(age.0));
        query
    }
}

pub(super) fn label(text: &str) -> Result<(String, String), &'static str> {
    let (key, value) = text.split_once('=').ok_or("write it as KEY=VALUE")?;
    Ok((key.to_owned(), value.to_owned()))
}

/// Fails if a run could not have these labels.
pub(super) fn check_labels(labels: &[(String, String)]) -> Result<(), InvalidInput> {
    let add = |run: NewRun, (key, value): &(String, String)| run.label(key, value);
    labels.iter().fold(NewRun::new(""), add).check()
}

pub(super) fn not_blank(text: &str) -> Result<String, &'static str> {
    if text.trim().is_empty() {
        Err("it is blank")
    } else {
        Ok(text.to_owned())
    }
}

/// A parser for one of the core's enums, whose values help and completions can list.
pub(super) fn word<T>(all: &[T], spell: fn(T) -> &'static str) -> impl TypedValueParser<Value = T>
where
    T: Copy + Send + Sync + std::str::FromStr<Err = InvalidInput> + 'static,
{
    PossibleValuesParser::new(all.iter().copied().map(spell)).try_map(|word| word.parse())
}

/// Binds the address that a flag gave.
pub(super) async fn listen(address: SocketAddr) -> crate::exit::Result<TcpListener> {
    let bound = TcpListener::bind(address).await;
    bound.map_err(|error| Failure::error(format!("cannot listen on {address}: {error}")))
}

/// Parses an address. A bare port means that port on loopback.
pub(super) fn address(text: &str) -> Result<SocketAddr, &'static str> {
    let port = text.trim_start_matches("localhost").trim_start_matches(':');
    port.parse()
        .map(|port| (Ipv4Addr::LOCALHOST, port).into())
        .or_else(|_| text.parse())
        .or(Err("give a port, or an address such as 127.0.0.1:8750"))
}
