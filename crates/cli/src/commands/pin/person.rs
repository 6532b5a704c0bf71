//! The person at the terminal, and the questions that they are asked.

use crate::exit::Result;
use crate::terminal::{Keyboard, Line, Signals, Tone};

pub(crate) struct Person {
    keyboard: Keyboard,
    signals: Signals,
}

impl Person {
    /// The person, if there is a terminal. From then on, a signal ends a question and not the process.
    pub(crate) fn attached() -> Result<Option<Self>> {
        let Some(keyboard) = Keyboard::attached() else {
            return Ok(None);
        };
        let signals = Signals::catch()?;
        Ok(Some(Self { keyboard, signals }))
    }

    /// Forgets what was typed while the person was waiting, so that a stray Enter accepts nothing.
    pub(crate) fn discard_typed(&mut self) -> Result<()> {
        Ok(self.keyboard.discard_typed()?)
    }

    /// The answer, or `None` if the person stops.
    pub(crate) async fn ask(&mut self, question: &str) -> Option<String> {
        let prompt = Line::new(Tone::Plain, format!("{question} › "));
        let answer = self.keyboard.ask(&prompt, &mut self.signals).await?;
        (!["q", "quit", "n", "no"].contains(&&*answer.to_lowercase())).then_some(answer)
    }

    /// Asks until the answer is yes or no. Enter is yes.
    pub(crate) async fn agrees(&mut self, question: &str) -> bool {
        if self.discard_typed().is_err() {
            return false;
        }
        while let Some(answer) = self.ask(&format!("{question} [Y/n]")).await {
            if is_yes(&answer) {
                return true;
            }
        }
        false
    }

    /// The result of `work`, or `None` if the person stops it.
    pub(crate) async fn waits_for<T>(&mut self, work: impl Future<Output = T>) -> Option<T> {
        tokio::select! {
            done = work => Some(done),
            () = self.signals.next() => None,
        }
    }
}

pub(crate) fn is_yes(answer: &str) -> bool {
    ["", "y", "yes"].contains(&&*answer.to_lowercase())
}
