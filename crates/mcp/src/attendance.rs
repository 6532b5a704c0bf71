//! Which host a server's question is for.
//!
//! Over stdio a question does not say which request it belongs to. It must never reach the wrong person,
//! so it waits until all the requests that could have caused it are one person's.

use std::sync::{Arc, Weak};
use std::time::Duration;

use parking_lot::Mutex;
use rmcp::model::{ErrorData, ProgressToken, RequestId};
use tokio::time::{Instant, sleep};

use crate::{Host, Question, Response};

/// How long a question waits for other people's requests to end.
const PATIENCE: Duration = Duration::from_secs(30);
const POLL: Duration = Duration::from_millis(20);

/// The only host that a server has, if it has just one. That host gets what comes outside any request.
pub(crate) type SoleHost = Arc<Mutex<Option<Weak<dyn Host>>>>;

/// A request that is under way, through however many messages.
#[derive(Debug)]
pub(crate) struct Attendee {
    host: Option<Arc<dyn Host>>,
    state: Mutex<State>,
}

#[derive(Debug)]
struct State {
    sent: Vec<(RequestId, Option<ProgressToken>)>,
    last_sign: Instant,
    open_questions: usize,
    has_left: bool,
}

impl Attendee {
    pub(crate) fn new(host: Option<Arc<dyn Host>>) -> Arc<Self> {
        let state = Mutex::new(State {
            sent: Vec::new(),
            last_sign: Instant::now(),
            open_questions: 0,
            has_left: false,
        });
        Arc::new(Self { host, state })
    }

    /// Its host, while that is waiting.
    pub(crate) fn host(&self) -> Option<&Arc<dyn Host>> {
        self.host.as_ref().filter(|_| !self.state.lock().has_left)
    }

    /// When the server last showed that it is at work. While a person is being asked, that is now.
    pub(crate) fn last_sign(&self) -> Instant {
        let state = self.state.lock();
        match state.open_questions {
            0 => state.last_sign,
            _ => Instant::now(),
        }
    }

    pub(crate) fn note_sign(&self) {
        self.state.lock().last_sign = Instant::now();
    }

    /// Notes that its host has been answered, though the server may still be at work.
    pub(crate) fn leave(&self) {
        self.state.lock().has_left = true;
    }

    /// Stops its clock until the result is dropped.
    pub(crate) fn pause(self: &Arc<Self>) -> Pause {
        self.state.lock().open_questions += 1;
        Pause(Arc::downgrade(self))
    }

    pub(crate) async fn ask(&self, server: &str, question: &Question) -> Response {
        match self.host() {
            Some(host) => ask(&**host, server, question).await,
            None => Response::Unreachable,
        }
    }

    fn party(&self) -> Option<&str> {
        self.host.as_ref().map(|host| host.party())
    }

    fn has_sent(&self, is_it: impl Fn(&(RequestId, Option<ProgressToken>)) -> bool) -> bool {
        self.state.lock().sent.iter().any(is_it)
    }
}

pub(crate) struct Pause(Weak<Attendee>);

impl Drop for Pause {
    fn drop(&mut self) {
        if let Some(attendee) = self.0.upgrade() {
            let mut state = attendee.state.lock();
            state.open_questions -= 1;
            state.last_sign = Instant::now();
        }
    }
}

async fn ask(host: &dyn Host, server: &str, question: &Question) -> Response {
    if host.offer().covers(question) {
        host.ask(server, question).await
    } else {
        refusal(format!("the host does not offer this {}", question.kind))
    }
}

pub(crate) fn refusal(why: String) -> Response {
    Response::Error(ErrorData::invalid_request(why, None))
}

/// The requests that are under way on one connection.
pub(crate) struct Attendance {
    attendees: Mutex<Vec<Weak<Attendee>>>,
    sole: SoleHost,
}

impl Attendance {
    pub(crate) fn new(sole: SoleHost) -> Self {
        Self {
            attendees: Mutex::default(),
            sole,
        }
    }

    /// `attendee` takes part until it is dropped.
    pub(crate) fn admit(&self, attendee: &Arc<Attendee>) {
        let (mut all, own) = (self.attendees.lock(), Arc::downgrade(attendee));
        all.retain(|other| other.strong_count() > 0 && !other.ptr_eq(&own));
        all.push(own);
    }

    pub(crate) fn note_sent(
        &self,
        attendee: &Arc<Attendee>,
        id: RequestId,
        token: Option<ProgressToken>,
    ) {
        attendee.state.lock().sent.push((id, token));
        self.admit(attendee);
    }

    pub(crate) fn present(&self) -> Vec<Arc<Attendee>> {
        let all = self.attendees.lock();
        all.iter().filter_map(Weak::upgrade).collect()
    }

    pub(crate) fn with_token(&self, token: &ProgressToken) -> Option<Arc<Attendee>> {
        let is_it = |(_, own): &(_, Option<_>)| own.as_ref() == Some(token);
        self.present().into_iter().find(|it| it.has_sent(is_it))
    }

    pub(crate) fn sole_host(&self) -> Option<Arc<dyn Host>> {
        self.sole.lock().as_ref()?.upgrade()
    }

    /// The requests that a message which comes now may be about. `cause` is the request on whose stream it
    /// came, if the transport has streams.
    pub(crate) fn suspects(&self, cause: Option<&RequestId>) -> Vec<Weak<Attendee>> {
        let mut present = self.present();
        if let Some(cause) = cause {
            present.retain(|attendee| attendee.has_sent(|(id, _)| id == cause));
        }
        present.iter().map(Arc::downgrade).collect()
    }

    /// Puts `question` to the person behind `suspects`, or else to the sole host.
    pub(crate) async fn ask(
        &self,
        server: &str,
        question: &Question,
        suspects: Vec<Weak<Attendee>>,
    ) -> Response {
        let remaining = || Vec::from_iter(suspects.iter().filter_map(Weak::upgrade));
        let _pauses = Vec::from_iter(remaining().iter().map(Attendee::pause));
        let deadline = Instant::now() + PATIENCE;
        while self.sole_host().is_none() && !are_one_party(&remaining()) {
            if Instant::now() >= deadline {
                return refusal("several people's requests are under way".to_owned());
            }
            sleep(POLL).await;
        }
        for attendee in suspects.iter().rev().filter_map(Weak::upgrade) {
            match attendee.ask(server, question).await {
                Response::Unreachable => {}
                response => return response,
            }
        }
        match self.sole_host() {
            Some(host) => ask(&*host, server, question).await,
            None => Response::Unreachable,
        }
    }
}

pub(crate) fn are_one_party(attendees: &[Arc<Attendee>]) -> bool {
    (attendees.windows(2)).all(|pair| pair[0].party() == pair[1].party())
}
