//! Asking the person at the terminal, and recording what they say.

use std::time::Duration;

use stepgate_core::store::Page;
use stepgate_core::{
    AfterRejection, Answer, ApprovalView, Error, Json, Operator, Refusal, Remembering, Resolution,
    Run, Timestamp,
};
use stepgate_view::Log;

use crate::context::POLL;
use crate::display::approval::{briefed, subject};
use crate::display::remembered::tell_latest;
use crate::exit::Result;
use crate::terminal::{self, Keyboard, Line, Signals, Tone, table};

/// One choice at a prompt: its word, its explanation and its value. The word's first letter selects it
/// too.
type Choice<'a, T> = (&'a str, &'a str, T);

#[derive(Clone, Copy, Debug)]
enum Verb {
    Approve,
    Remember,
    Reject,
    Explain,
    Edit,
    Happened,
    NotHappened,
    Defer,
}

const FOR_A_REQUEST: &[Choice<'_, Verb>] = &[
    ("yes", "approve it", Verb::Approve),
    ("no", "reject it and end the run", Verb::Reject),
    (
        "tell",
        "reject it, tell the agent why, and go on",
        Verb::Explain,
    ),
    ("edit", "approve it with other arguments", Verb::Edit),
    (
        "always",
        "approve it, and allow calls like it for a while",
        Verb::Remember,
    ),
    ("later", "leave it waiting", Verb::Defer),
];

/// The choices for an unknown outcome. There is no `yes`, so that answering by habit cannot pay twice.
const FOR_AN_UNKNOWN: &[Choice<'_, Verb>] = &[
    ("happened", "it took effect", Verb::Happened),
    (
        "didn't",
        "it had no effect, and no longer can",
        Verb::NotHappened,
    ),
    (
        "rerun",
        "run it once more, which may repeat its effect",
        Verb::Approve,
    ),
    ("stop", "end the run", Verb::Reject),
    ("later", "leave it waiting", Verb::Defer),
];

/// How long an approval is remembered, in hours.
const SPANS: &[Choice<'_, Option<u32>>] = &[
    ("conversation", "in this conversation", None),
    ("hour", "in every conversation, for an hour", Some(1)),
    ("day", "in every conversation, for a day", Some(24)),
    ("week", "in every conversation, for a week", Some(7 * 24)),
    ("month", "in every conversation, for 30 days", Some(30 * 24)),
];

const YES_OR_NO: &[Choice<'_, Result<(), Closed>>] = &[
    ("yes", "go ahead", Ok(())),
    ("no", "leave it waiting", Err(Closed::Deferred)),
];

/// How a question came to an end.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Closed {
    /// The question was answered, here or elsewhere.
    Settled,
    /// The person put it off.
    Deferred,
    /// The person pressed Ctrl-C or Ctrl-D.
    Left,
}

/// What a prompt is about.
#[derive(Clone, Copy)]
enum Topic<'a> {
    Approval(&'a ApprovalView),
    Question(&'a Run),
}

pub(crate) struct Dialogue<'a> {
    pub(crate) keyboard: &'a mut Keyboard,
    pub(crate) signals: &'a mut Signals,
    pub(crate) operator: &'a Operator,
    pub(crate) by: &'a str,
}

impl Dialogue<'_> {
    /// Shows an approval and asks until it is decided or put off.
    pub(crate) async fn decide(&mut self, approval: &ApprovalView) -> Result<Closed> {
        self.show(approval).await?;
        loop {
            let recorded = match self.take_decision(approval).await {
                Ok(recorded) => recorded,
                Err(closed) => return Ok(closed),
            };
            match recorded {
                Err(
                    mistake @ (Error::Invalid(_)
                    | Error::Refused(
                        Refusal::InvalidEdit(_)
                        | Refusal::WrongAnswer(_)
                        | Refusal::NotRemembered(_),
                    )),
                ) => {
                    terminal::warn(mistake);
                    // Do not read the remaining lines of a multi-line paste as the next answer.
                    self.keyboard.discard_typed()?;
                }
                Err(Error::Refused(
                    refusal @ (Refusal::AlreadyVoted(_) | Refusal::NotEligible(_)),
                )) => {
                    terminal::warn(refusal);
                    return Ok(Closed::Deferred);
                }
                recorded => return settled(recorded),
            }
        }
    }

    /// Shows an approval and asks only whether to grant it, with the arguments `edit` if given.
    pub(crate) async fn confirm(
        &mut self,
        approval: &ApprovalView,
        edit: Option<&Json>,
    ) -> Result<Result<(), Closed>> {
        self.show(approval).await?;
        let subject = subject(approval);
        let question = match edit {
            Some(args) => format!("Approve {subject} with {args} instead?"),
            None if approval.is_interruption() => {
                format!("Run {subject} once more, which may repeat its effect?")
            }
            None => format!("Approve {subject}?"),
        };
        let topic = Topic::Approval(approval);
        Ok(self.choose(topic, &question, YES_OR_NO).await.flatten())
    }

    /// Takes the reply that `run` waits for, after showing `question`.
    pub(crate) async fn reply(&mut self, run: &Run, question: Vec<Line>) -> Result<Closed> {
        self.keyboard.discard_typed()?;
        terminal::tell(question);
        let step = run.step_count().saturating_sub(1);
        match self.read(Topic::Question(run), Line::default()).await {
            Ok(text) => {
                let recorded = self.operator.reply_to(run.id(), step, &text, self.by);
                settled(recorded.await.map(drop))
            }
            Err(closed) => Ok(closed),
        }
    }

    async fn show(&mut self, approval: &ApprovalView) -> Result<()> {
        let reader = self.operator.reader();
        let run = reader.summary(&approval.run).await?;
        let brief = Log::new(reader)
            .brief(&run, approval, &Default::default())
            .await?;
        self.keyboard.discard_typed()?;
        terminal::tell_after_gap(briefed(approval, &brief, Timestamp::now()));
        Ok(())
    }

    /// Asks once, and returns the result of recording the answer.
    async fn take_decision(
        &mut self,
        approval: &ApprovalView,
    ) -> Result<Result<(), Error>, Closed> {
        let (operator, run, topic) = (self.operator, &approval.run, Topic::Approval(approval));
        let subject = subject(approval);
        let (question, choices) = if approval.is_interruption() {
            (format!("What became of {subject}?"), FOR_AN_UNKNOWN)
        } else {
            (format!("Approve {subject}?"), FOR_A_REQUEST)
        };
        let answer = Answer::new(self.by, approval.hash).with_approval(approval.id);
        let mut choices = choices.to_vec();
        choices.retain(|(.., verb)| {
            !matches!(verb, Verb::Remember) || !approval.may_remember.is_empty()
        });
        let recorded = match self.choose(topic, &question, &choices).await? {
            Verb::Remember => {
                let answer = answer.remembering(self.what_to_remember(approval).await?);
                return Ok(match operator.approve(run, &answer).await {
                    Ok(_) => tell_latest(&operator.reader(), run).await,
                    Err(error) => Err(error),
                });
            }
            Verb::Approve => operator.approve(run, &answer).await,
            Verb::Reject => operator.reject(run, &answer, AfterRejection::EndRun).await,
            Verb::Explain => {
                let prompt = Line::new(Tone::Strong, "Why not? ");
                let answer = answer.with_note(self.read(topic, prompt).await?);
                operator
                    .reject(run, &answer, AfterRejection::Continue)
                    .await
            }
            Verb::Edit => {
                let prompt = Line::new(Tone::Strong, "New arguments, as JSON ");
                let args = self.read(topic, prompt).await?;
                operator.edit(run, &answer, &args).await
            }
            Verb::Happened => operator.resolve(run, &answer, Resolution::Happened).await,
            Verb::NotHappened => {
                operator
                    .resolve(run, &answer, Resolution::NotHappened)
                    .await
            }
            Verb::Defer => return Err(Closed::Deferred),
        };
        Ok(recorded.map(drop))
    }

    async fn what_to_remember(&mut self, approval: &ApprovalView) -> Result<Remembering, Closed> {
        let (topic, offers) = (Topic::Approval(approval), &approval.may_remember);
        let numbers = Vec::from_iter((1..=offers.len()).map(|number| number.to_string()));
        let numbered = numbers.iter().zip(offers);
        let choices = Vec::from_iter(
            numbered.map(|(number, it)| (number.as_str(), it.allows.as_str(), &it.remember)),
        );
        explain(&choices);
        let what = self.choose(topic, "Allow which calls?", &choices).await?;
        explain(SPANS);
        let hours = self.choose(topic, "For how long?", SPANS).await?;
        let span = hours.map(|hours| Duration::from_secs(3600) * hours);
        Ok(Remembering::new(what.clone()).everywhere_for(span))
    }

    /// Asks until one of `choices` is picked. There is no default: a bare Enter or a typo shows the
    /// choices.
    async fn choose<T: Copy>(
        &mut self,
        topic: Topic<'_>,
        question: &str,
        choices: &[Choice<'_, T>],
    ) -> Result<T, Closed> {
        let mut prompt = Line::new(Tone::Strong, question).plain(' ');
        for (word, ..) in choices {
            let (letter, rest) = word.split_at(1);
            prompt = prompt
                .faint('[')
                .with(Tone::Command, letter)
                .faint(']')
                .plain(rest)
                .plain(' ');
        }
        prompt = prompt.faint("[?] ");
        loop {
            let typed = self.read_line(topic, prompt.clone()).await?.to_lowercase();
            let is_picked = |word: &str| !typed.is_empty() && word.starts_with(&typed);
            if let Some((.., value)) = choices.iter().find(|(word, ..)| is_picked(word)) {
                return Ok(*value);
            }
            explain(choices);
        }
    }

    async fn read(&mut self, topic: Topic<'_>, prompt: Line) -> Result<String, Closed> {
        loop {
            let text = self.read_line(topic, prompt.clone()).await?;
            if !text.is_empty() {
                return Ok(text);
            }
        }
    }

    async fn read_line(&mut self, topic: Topic<'_>, prompt: Line) -> Result<String, Closed> {
        let prompt = prompt.with(Tone::Command, "› ");
        tokio::select! {
            line = self.keyboard.ask(&prompt, self.signals) => line.ok_or(Closed::Left),
            () = settled_elsewhere(self.operator, topic) => {
                terminal::tell([Line::default(), Line::new(Tone::Faint, "That was settled elsewhere.")]);
                Err(Closed::Settled)
            }
        }
    }
}

fn explain<T>(choices: &[Choice<'_, T>]) {
    let rows = choices.iter().map(|(word, meaning, _)| {
        vec![
            Line::new(Tone::Command, word).indented(2),
            Line::new(Tone::Plain, meaning),
        ]
    });
    terminal::tell(table(rows));
}

/// Resolves once `topic` no longer waits for an answer. Failed reads are retried.
async fn settled_elsewhere(operator: &Operator, topic: Topic<'_>) {
    let reader = operator.reader();
    loop {
        tokio::time::sleep(POLL).await;
        let is_over = match topic {
            Topic::Approval(asked) => (reader.approvals(Some(&asked.run), Page::default()).await)
                .is_ok_and(|pending| pending.iter().all(|other| other.hash != asked.hash)),
            Topic::Question(run) => (reader.summary(run.id()).await).is_ok_and(|now| {
                (now.waiting_for, now.step_count) != (run.waiting_for(), run.step_count())
            }),
        };
        if is_over {
            return;
        }
    }
}

/// Ends a prompt. A refusal is only a warning: it means that the run has moved on, as its next state
/// will show.
fn settled(recorded: Result<(), Error>) -> Result<Closed> {
    match recorded {
        Err(Error::Refused(refusal)) => terminal::warn(refusal),
        recorded => recorded?,
    }
    terminal::tell([Line::default()]);
    Ok(Closed::Settled)
}
