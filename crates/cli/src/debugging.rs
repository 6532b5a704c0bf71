//! The prompt at a breakpoint.

use stepgate_core::{Json, Reader};
use stepgate_debug::{Action, Breakpoint, Debugger, Pause};
use stepgate_testkit::Trace;

use crate::display;
use crate::exit::{Failure, Result};
use crate::terminal::{self, Keyboard, Line, Signals, Tone, prose, table};

#[derive(Clone, Copy, PartialEq, Eq)]
enum Verb {
    Continue,
    Step,
    Inspect,
    Trace,
    Override,
    Skip,
    Fail,
    Edit,
    Note,
    Message,
    Break,
    Clear,
    Detach,
    Quit,
}

/// Each command: its name, its argument, its help and its verb. A prefix selects the first match.
#[rustfmt::skip]
const VERBS: [(&str, &str, &str, Verb); 14] = [
    ("continue", "", "go on to the next breakpoint", Verb::Continue),
    ("step", "", "go on to the next call or request, or its result", Verb::Step),
    ("inspect", "", "show the current call or request, the notes and the breakpoints", Verb::Inspect),
    ("trace", "", "show the run so far", Verb::Trace),
    ("override", "JSON", "give the agent this result or reply", Verb::Override),
    ("skip", "", "do not run the call", Verb::Skip),
    ("fail", "TEXT", "give the agent a failure", Verb::Fail),
    ("edit", "JSON", "give the call other arguments, which are judged anew", Verb::Edit),
    ("note", "NAMESPACE KEY JSON", "write one of the run's notes", Verb::Note),
    ("message", "TEXT", "leave a message for the agent", Verb::Message),
    ("break", "TOOL", "add a breakpoint, as --break does", Verb::Break),
    ("clear", "NUMBER", "remove a breakpoint", Verb::Clear),
    ("detach", "", "remove all breakpoints, and go on", Verb::Detach),
    ("quit", "", "pause the run here, and leave", Verb::Quit),
];

/// Marks a breakpoint to be stored with the run, so that `resume` finds it again.
pub(crate) fn durable(mut breakpoint: Breakpoint) -> Breakpoint {
    breakpoint.durable = true;
    breakpoint
}

pub(crate) struct DebugPrompt<'a> {
    pub(crate) debugger: &'a Debugger,
    pub(crate) keyboard: &'a mut Keyboard,
    pub(crate) signals: &'a mut Signals,
    pub(crate) reader: Reader,
    pub(crate) pause: &'a Pause,
}

impl DebugPrompt<'_> {
    /// Prompts until the pause ends. Returns false if the person quits while the run is still stopped.
    pub(crate) async fn ask(mut self) -> bool {
        let _ = self.keyboard.discard_typed();
        terminal::tell(display::pause::brief(self.pause));
        let prompt = Line::new(Tone::Strong, "debug ")
            .faint("[?] ")
            .with(Tone::Command, "› ");
        while self
            .debugger
            .pause()
            .is_some_and(|now| now.id == self.pause.id)
        {
            let typed = tokio::select! {
                typed = self.keyboard.ask(&prompt, self.signals) => typed,
                () = self.debugger.released(self.pause.id) => {
                    let why = Line::new(Tone::Attention, "The run was stopped elsewhere.");
                    terminal::tell([Line::default(), why]);
                    break;
                }
            };
            let Some(typed) = typed else { return false };
            let (word, rest) = first_word(&typed);
            let is_typed = |name: &str| !word.is_empty() && name.starts_with(&word.to_lowercase());
            match VERBS.iter().find(|(name, ..)| is_typed(name)) {
                None => help(),
                Some((name, takes, ..)) if takes.is_empty() != rest.is_empty() => {
                    terminal::warn(format!("write it as: {name} {takes}"))
                }
                Some((.., Verb::Quit)) => return false,
                Some(&(.., verb)) => {
                    if let Err(mistake) = self.carry_out(verb, rest).await {
                        terminal::warn(mistake);
                        // Do not read the remaining lines of a multi-line paste as commands.
                        let _ = self.keyboard.discard_typed();
                    }
                }
            }
        }
        true
    }

    async fn carry_out(&mut self, verb: Verb, rest: &str) -> Result<()> {
        let json = |text| {
            Json::parse(text).map_err(|error| Failure::usage(format!("that is not JSON: {error}")))
        };
        let debugger = self.debugger;
        let action = match verb {
            Verb::Continue => Action::Continue,
            Verb::Step => Action::Step,
            Verb::Override => Action::Override(json(rest)?),
            Verb::Skip => Action::Skip,
            Verb::Fail => Action::Fail(rest.to_owned()),
            Verb::Edit => Action::Edit(json(rest)?),
            Verb::Message => Action::Message(rest.to_owned()),
            Verb::Detach => Action::Detach,
            Verb::Note => {
                let (namespace, rest) = first_word(rest);
                let (key, value) = first_word(rest);
                Action::Note {
                    namespace: namespace.to_owned(),
                    key: key.to_owned(),
                    value: json(value)?,
                }
            }
            _ => return self.inspect_or_set(verb, rest).await,
        };
        debugger.act(self.pause.id, action).await?;
        if matches!(verb, Verb::Note | Verb::Message) {
            terminal::remark("Recorded. The run is still stopped.");
        }
        Ok(())
    }

    /// Carries out the commands that do not change the run.
    async fn inspect_or_set(&mut self, verb: Verb, rest: &str) -> Result<()> {
        match verb {
            Verb::Trace => {
                let journal = self.reader.journal(&self.pause.run).await?;
                terminal::tell(prose(&Trace::of(&journal.masked()).to_string()));
                return Ok(());
            }
            Verb::Break => drop(self.debugger.set([durable(rest.parse()?)]).await?),
            Verb::Clear => {
                let number = rest
                    .parse()
                    .map_err(|_| Failure::usage("give the breakpoint's number"))?;
                self.debugger.remove(number).await?;
            }
            _ => terminal::tell(display::pause::whole(self.pause)),
        }
        terminal::tell(display::pause::breakpoints(&self.debugger.breakpoints()));
        Ok(())
    }
}

fn first_word(text: &str) -> (&str, &str) {
    let (word, rest) = text.split_once(char::is_whitespace).unwrap_or((text, ""));
    (word, rest.trim_start())
}

fn help() {
    let row = |(name, takes, does, _): &(&str, &str, &str, Verb)| {
        let usage = Line::new(Tone::Command, name).plain(' ').faint(takes);
        vec![usage.indented(2), Line::new(Tone::Plain, does)]
    };
    terminal::tell(table(VERBS.iter().map(row)));
}
