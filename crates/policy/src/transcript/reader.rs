//! Telling what each record of a file is, and gathering those that make one conversation.

use std::collections::VecDeque;
use std::io::Read;

use stepgate_text::is_among;

use super::logs::{Host, Log};
use super::object::Object;
use super::records::Records;
use super::spans::Spans;
use super::{Conversation, ReadError, forms};

#[derive(Debug)]
pub(super) struct Reader<R> {
    records: Records<R>,
    ready: VecDeque<Result<Conversation, ReadError>>,
    /// The list that is being read, by the number that `records` gives it.
    list: usize,
    /// The messages of that list that are in no record of a conversation.
    loose: Option<Conversation>,
    /// Whether a part of that list cannot be read. Its messages would then lack a call.
    is_spoilt: bool,
    log: Option<Log>,
    pub(super) spans: Spans,
    /// Whether the file's spans are made into conversations once it has ended.
    pub(super) joins_spans: bool,
}

impl<R: Read> Reader<R> {
    pub(super) fn new(file: R) -> Self {
        Self {
            records: Records::new(file),
            ready: VecDeque::new(),
            list: 0,
            loose: None,
            is_spoilt: false,
            log: None,
            spans: Spans::default(),
            joins_spans: true,
        }
    }

    pub(super) fn next(&mut self) -> Option<Result<Conversation, ReadError>> {
        while self.ready.is_empty() {
            let Some(record) = self.records.next_record().transpose() else {
                self.end_list();
                self.end_log();
                if self.joins_spans {
                    let joined = Spans::join(vec![std::mem::take(&mut self.spans)]);
                    self.ready.extend(joined.into_iter().map(|(_, read)| read));
                }
                break;
            };
            if self.list != self.records.list() {
                self.end_list();
                self.list = self.records.list();
            }
            let taken = record.and_then(|(line, bytes)| {
                self.take(line, &bytes)
                    .map_err(|problem| ReadError::bad(line, problem))
            });
            if let Err(error) = taken {
                self.is_spoilt = true;
                self.ready.push_back(Err(error));
            }
        }
        self.ready.pop_front()
    }

    fn take(&mut self, line: usize, record: &[u8]) -> Result<(), String> {
        let record =
            str::from_utf8(record).map_err(|_| "this is not UTF-8; save the file as UTF-8")?;
        let record = Object::parse(record)?;
        // A framework's message may have a session's id too, or follow a log in the same file.
        let is_message = record.has("role parts")
            || (record.text("type")).is_some_and(|it| {
                is_among(&it, "human ai tool function_call function_call_output")
            });
        let host = Host::of(&record).filter(|_| !is_message);
        if let Some(host) = host.filter(|host| self.log.as_ref().map(Log::host) != Some(*host)) {
            self.end_log();
            self.log = Some(Log::new(host, line));
        }
        if host.is_none() && Spans::are_in(&record) {
            self.spans.read(line, &record)
        } else if host.is_none() && forms::is_conversation(&record) {
            self.ready
                .push_back(Ok(forms::conversation(line, &record)?));
            Ok(())
        } else if let Some(log) = self.log.as_mut().filter(|_| !is_message) {
            log.read(&record)
        } else if forms::is_message(&record) {
            let pieces = forms::message(&record)?;
            (self
                .loose
                .get_or_insert_with(|| Conversation::at_line(line)))
            .extend(pieces);
            Ok(())
        } else {
            Err(forms::NO_MESSAGES.to_owned())
        }
    }

    fn end_list(&mut self) {
        let is_whole = !std::mem::take(&mut self.is_spoilt);
        let Some(conversation) = self.loose.take() else {
            return;
        };
        self.ready.push_back(if is_whole {
            Ok(conversation)
        } else {
            let problem = "this conversation is left out, since a part of it cannot be read";
            Err(ReadError::bad(conversation.line, problem))
        });
    }

    fn end_log(&mut self) {
        // A host leaves logs that have only a title, or a list of files.
        let log = self.log.take().map(Log::finish);
        self.ready
            .extend(log.filter(|it| !it.turns.is_empty()).map(Ok));
    }
}
