//! Which host a server's question is for.
//!
//! Over stdio a question does not say which request it belongs to. It must never reach the wrong person,
//! so it is refused if several people's requests are under way. Among one person's sessions, it waits
//! until only one of them is left.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Weak};
use std::time::Duration;

use parking_lot::Mutex;
use rmcp::model::{ErrorData, ProgressToken, RequestId};
use stepgate_core::Digest;
use tokio::time::{Instant, sleep};

use crate::{Host, Party, Question, Response};

/// How long a question waits for other sessions' requests to end.
const PATIENCE: Duration = Duration::from_secs(10);
const POLL: Duration = Duration::from_millis(20);

/// The only host that a server has, if it has just one. That host gets what comes outside any request.
pub(crate) type SoleHost = Arc<Mutex<Option<Weak<dyn Host>>>>;

/// A request that is under way, through however many messages.
#[derive(Debug)]
pub(crate) struct Attendee {
    host: Option<Arc<dyn Host>>,
    state: Mutex<State>,
    /// Whether the server has yet to answer its latest message. This outlives it.
    is_open: Arc<AtomicBool>,
}

#[derive(Debug)]
struct State {
    sent: Vec<(RequestId, Option<ProgressToken>)>,
    began: Instant,
    last_sign: Instant,
    /// When it was asked the question that its host has yet to answer.
    asked_at: Option<Instant>,
    open_questions: usize,
    has_left: bool,
    has_shown_work: bool,
}

impl Attendee {
    pub(crate) fn new(host: Option<Arc<dyn Host>>) -> Arc<Self> {
        let state = Mutex::new(State {
            sent: Vec::new(),
            began: Instant::now(),
            last_sign: Instant::now(),
            asked_at: None,
            open_questions: 0,
            has_left: false,
            has_shown_work: false,
        });
        Arc::new(Self {
            host,
            state,
            is_open: Arc::default(),
        })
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

    /// Notes progress or a question that may be this request's.
    pub(crate) fn note_sign(&self) {
        let mut state = self.state.lock();
        state.last_sign = Instant::now();
        state.has_shown_work |= !state.sent.is_empty();
    }

    /// Whether the server may have begun to work on it. An error then does not mean that it did nothing.
    pub(crate) fn has_shown_work(&self) -> bool {
        self.state.lock().has_shown_work
    }

    pub(crate) fn note_answer(&self) {
        self.is_open.store(false, Ordering::SeqCst);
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
        let Some(host) = self.host() else {
            return Response::Unreachable;
        };
        self.state.lock().asked_at = Some(Instant::now());
        ask(&**host, server, question).await
    }

    fn party(&self) -> Party {
        self.host
            .as_ref()
            .map(|host| host.party())
            .unwrap_or_default()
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
            state.asked_at = state.asked_at.filter(|_| state.open_questions > 0);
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

/// A server may pass this on as its call's own error, so its code must not say that nothing was done.
fn refusal(why: String) -> Response {
    Response::Error(ErrorData::internal_error(why, None))
}

/// The requests that are under way on one connection.
pub(crate) struct Attendance {
    attendees: Mutex<Vec<Weak<Attendee>>>,
    /// The first two people that it has had.
    people: Mutex<Vec<Option<Digest>>>,
    sole: SoleHost,
}

impl Attendance {
    pub(crate) fn new(sole: SoleHost) -> Self {
        Self {
            attendees: Mutex::default(),
            people: Mutex::default(),
            sole,
        }
    }

    /// `attendee` takes part until it is dropped.
    pub(crate) fn admit(&self, attendee: &Arc<Attendee>) {
        let (mut all, own) = (self.attendees.lock(), Arc::downgrade(attendee));
        all.retain(|other| other.strong_count() > 0 && !other.ptr_eq(&own));
        all.push(own);
        let (mut people, person) = (self.people.lock(), attendee.party().person);
        if people.len() < 2 && !people.contains(&person) {
            people.push(person);
        }
    }

    pub(crate) fn note_sent(
        &self,
        attendee: &Arc<Attendee>,
        id: RequestId,
        token: Option<ProgressToken>,
    ) {
        attendee.state.lock().sent.push((id, token));
        attendee.is_open.store(true, Ordering::SeqCst);
        self.admit(attendee);
    }

    fn present(&self) -> Vec<Arc<Attendee>> {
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

    /// The host for a notice that names no request, if only one can be meant. Such a notice may come
    /// after its request, so there is none on a connection that several people have used.
    pub(crate) fn listener(&self) -> Option<Arc<dyn Host>> {
        let (present, sole) = (self.present(), self.sole_host());
        let is_clear = self.people.lock().len() < 2 && are_one_session(&present);
        let waiting = present.iter().rev().find_map(|attendee| attendee.host());
        waiting.filter(|_| is_clear).cloned().or(sole)
    }

    /// The requests that a question which comes now may belong to. `cause` is the request on whose stream
    /// it came, if the transport has streams.
    pub(crate) fn suspects(&self, cause: Option<&RequestId>) -> Suspects {
        let mut present = self.present();
        if let Some(cause) = cause {
            present.retain(|attendee| attendee.has_sent(|(id, _)| id == cause));
        }
        present.iter().for_each(|attendee| attendee.note_sign());
        let is_same = |pair: &[Arc<Attendee>]| pair[0].party().person == pair[1].party().person;
        let are_one_person = present.windows(2).all(is_same);
        // A host may drop a question for good. Its request has stood still since, and must not keep
        // later ones from asking.
        let latest = present.iter().map(|it| it.state.lock().began).max();
        present.retain(|it| it.state.lock().asked_at.is_none_or(|at| Some(at) >= latest));
        let request = |it: &Arc<Attendee>| (Arc::downgrade(it), it.is_open.clone());
        Suspects {
            are_one_person,
            are_one_session: are_one_session(&present),
            requests: present.iter().map(request).collect(),
        }
    }

    /// Puts `question` to the host behind `suspects`, or else to the sole host.
    pub(crate) async fn ask(
        &self,
        server: &str,
        question: &Question,
        suspects: Suspects,
    ) -> Response {
        let _pauses = Vec::from_iter(suspects.remaining().map(|attendee| attendee.pause()));
        if !suspects.narrow_down().await {
            return refusal("several hosts' or users' requests are under way".to_owned());
        }
        for attendee in suspects.remaining().rev() {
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

/// The requests that were under way when a question came.
#[derive(Clone)]
pub(crate) struct Suspects {
    /// Each with its [`is_open`](Attendee::is_open).
    requests: Vec<(Weak<Attendee>, Arc<AtomicBool>)>,
    are_one_person: bool,
    are_one_session: bool,
}

impl Suspects {
    fn remaining(&self) -> impl DoubleEndedIterator<Item = Arc<Attendee>> {
        self.requests.iter().filter_map(|(it, _)| it.upgrade())
    }

    /// Waits until the server has answered the requests of all sessions but one, and says whether it has.
    /// A request that was cancelled instead may be the one that caused the question.
    async fn narrow_down(&self) -> bool {
        if !self.are_one_person || self.are_one_session {
            return self.are_one_person;
        }
        let deadline = Instant::now() + PATIENCE;
        while !are_one_session(&Vec::from_iter(self.remaining())) {
            if Instant::now() >= deadline {
                return false;
            }
            sleep(POLL).await;
        }
        (self.requests.iter())
            .all(|(it, is_open)| it.strong_count() > 0 || !is_open.load(Ordering::SeqCst))
    }
}

/// A request whose host has been answered does not count.
fn are_one_session(attendees: &[Arc<Attendee>]) -> bool {
    let waiting = attendees
        .iter()
        .filter(|attendee| attendee.host().is_some());
    let sessions = Vec::from_iter(waiting.map(|attendee| attendee.party().session));
    sessions.windows(2).all(|pair| pair[0] == pair[1])
}
