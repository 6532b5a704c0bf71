//! OpenAI's and Anthropic's messages. Arguments stay text until the gate's own parser reads them.

use std::borrow::Cow;
use std::fmt;

use serde::de::{Error, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer};
use serde_json::value::RawValue;
use stepgate_core::Json;

use super::Conversation;
use super::conversation::{ToolResult, Written};
use super::records::without_place;

#[derive(Deserialize)]
struct Record<'a> {
    #[serde(borrow)]
    id: Option<&'a RawValue>,
    #[serde(borrow)]
    messages: Option<&'a RawValue>,
    /// Anthropic's form has the system prompt here, and that of OpenAI's Responses API in `instructions`.
    #[serde(borrow)]
    system: Option<&'a RawValue>,
    #[serde(borrow)]
    instructions: Option<&'a RawValue>,
    #[serde(borrow, alias = "systemPrompt")]
    system_prompt: Option<&'a RawValue>,
    #[serde(borrow, alias = "taskTools")]
    task_tools: Option<&'a RawValue>,
}

/// A message, a block of one, or a call. The forms differ too little to need a type each.
#[derive(Deserialize)]
#[serde(bound(deserialize = "'de: 'a"))]
struct Item<'a> {
    role: Option<String>,
    #[serde(rename = "type")]
    kind: Option<String>,
    content: Option<&'a RawValue>,
    output: Option<&'a RawValue>,
    text: Option<String>,
    tool_calls: Option<&'a RawValue>,
    function_call: Option<Box<Self>>,
    function: Option<Box<Self>>,
    name: Option<String>,
    #[serde(alias = "args")]
    arguments: Option<&'a RawValue>,
    input: Option<&'a RawValue>,
    id: Option<&'a RawValue>,
    call_id: Option<&'a RawValue>,
    tool_call_id: Option<&'a RawValue>,
    tool_use_id: Option<&'a RawValue>,
    is_error: Option<bool>,
}

pub(super) fn read(line: usize, record: &[u8]) -> Result<Conversation, String> {
    let record = str::from_utf8(record).map_err(|_| "this is not UTF-8; save the file as UTF-8")?;
    let record: Record<'_> = parse(record)?;
    let is_filled_list = |list: &&RawValue| {
        (list.get().strip_prefix('[')).is_some_and(|rest| !rest.trim_start().starts_with(']'))
    };
    let messages = record.messages.filter(is_filled_list);
    let messages = messages.ok_or("a conversation needs `messages`, a list that is not empty")?;

    let mut conversation = Conversation::default();
    (conversation.line, conversation.id) = (line, text_of(record.id)?.filter(|id| !id.is_empty()));
    let task_tools = record.task_tools.map(|it| parse(it.get())).transpose();
    conversation.task_tools = task_tools.map_err(|_| "`task_tools` is a list of tools' names")?;
    for prompt in [record.system, record.instructions, record.system_prompt]
        .into_iter()
        .flatten()
    {
        let text = blocks_as_text(prompt).or_else(|| parse(prompt.get()).ok());
        conversation.system_said(text.unwrap_or_default());
    }
    let mut number = 0;
    for_each(messages, |message| {
        number += 1;
        let added = item(message).and_then(|message| add(&mut conversation, message));
        added.map_err(|problem| format!("message {number}: {problem}"))
    })?;
    Ok(conversation)
}

fn add(conversation: &mut Conversation, message: Item<'_>) -> Result<(), String> {
    let says = match (message.role.as_deref(), message.kind.as_deref()) {
        (None, Some("reasoning")) => return Ok(()),
        (Some("system" | "developer"), _) => Conversation::system_said,
        (Some("tool" | "function"), _) | (None, Some("function_call_output")) => {
            return result(conversation, &message);
        }
        (None, Some("function_call")) => return call(conversation, message),
        (Some("user"), _) => Conversation::user_said,
        (Some("assistant"), _) => Conversation::agent_said,
        (Some(other), _) => {
            return Err(format!(
                "the role {other:?} is none of user, assistant, tool and system"
            ));
        }
        (None, _) => return Err("it has no `role`".to_owned()),
    };

    // Add the text first, so that text between two calls does not split them into separate turns.
    let (mut texts, mut tool_blocks) = (Lines::default(), Vec::new());
    match message.content {
        Some(list) if list.get().starts_with('[') => for_each(list, |block| {
            if block.get().starts_with('"') {
                texts.push(&parse::<String>(block.get())?);
                return Ok(());
            }
            let Item { text, kind, .. } = item(block)?;
            text.iter().for_each(|text| texts.push(text));
            match kind.unwrap_or_default() {
                kind if kind.ends_with("tool_use") => tool_blocks.push((block, true)),
                kind if kind.ends_with("tool_result") => tool_blocks.push((block, false)),
                _ => {}
            }
            Ok(())
        })?,
        plain => texts.0 = text_of(plain)?,
    }
    says(conversation, texts.0.unwrap_or_default());
    for (block, is_call) in tool_blocks {
        if is_call {
            call(conversation, item(block)?)?;
        } else {
            result(conversation, &item(block)?)?;
        }
    }
    if let Some(calls) = message.tool_calls {
        for_each(calls, |made| call(conversation, item(made)?))?;
    }
    (message.function_call).map_or(Ok(()), |only| call(conversation, *only))
}

/// Texts joined by line breaks, once there is one.
#[derive(Default)]
struct Lines(Option<String>);

impl Lines {
    fn push(&mut self, text: &str) {
        match &mut self.0 {
            Some(lines) => lines.extend(["\n", text]),
            None => self.0 = Some(text.to_owned()),
        }
    }
}

fn call(conversation: &mut Conversation, mut made: Item<'_>) -> Result<(), String> {
    let id = text_of(made.call_id.or(made.id))?;
    let function = made.function.take().map_or(made, |function| *function);
    let tool = function.name.ok_or("a call has no `name`")?;
    let args = written(function.arguments.or(function.input))?;
    conversation.agent_called(id, tool, args.as_deref().unwrap_or_default());
    Ok(())
}

fn result(conversation: &mut Conversation, answer: &Item<'_>) -> Result<(), String> {
    let content = answer.content.or(answer.output);
    let text = match content.and_then(blocks_as_text) {
        Some(text) => Written::Text(text),
        None => match content.filter(|data| !data.get().starts_with('"')) {
            Some(data) => Written::result(data.get()),
            None => Written::Text(text_of(content)?.unwrap_or_default()),
        },
    };
    let id = answer.tool_call_id.or(answer.tool_use_id);
    let id = text_of(id.or(answer.call_id))?;
    let is_error = answer.is_error == Some(true);
    conversation.tool_returned(id, ToolResult { text, is_error });
    Ok(())
}

/// The text in a list of content blocks. Any other list is the result itself.
fn blocks_as_text(content: &RawValue) -> Option<String> {
    let mut texts = Lines::default();
    let read = for_each(content, |block| {
        let Item { text, kind, .. } = item(block)?;
        let text = match kind.as_deref().unwrap_or_default() {
            "text" | "input_text" | "output_text" => text,
            kind @ ("image" | "image_url" | "input_image" | "document" | "file") => {
                Some(format!("[{kind}]"))
            }
            _ => None,
        };
        texts.push(&text.ok_or("it is no block")?);
        Ok(())
    });
    read.ok().and(texts.0)
}

/// A string's text, or any other value's JSON as it is written.
fn written(value: Option<&RawValue>) -> Result<Option<Cow<'_, str>>, String> {
    let text = value.map(RawValue::get).map(|json| match json.as_bytes() {
        [b'"', ..] => parse(json).map(Cow::Owned),
        _ => Ok(json.into()),
    });
    text.transpose()
}

/// A string's text, or any other value's JSON, spelt the same however the file is laid out.
fn text_of(value: Option<&RawValue>) -> Result<Option<String>, String> {
    let text = |json: &str| match json.as_bytes() {
        [b'"', ..] => parse(json),
        _ => Ok(Json::parse(json).map_or_else(|_| json.to_owned(), |json| json.to_string())),
    };
    value.map(RawValue::get).map(text).transpose()
}

/// Visits a list's items one at a time, because a parsed item can be many times the size of its text.
fn for_each<'a>(
    list: &'a RawValue,
    take: impl FnMut(&'a RawValue) -> Result<(), String>,
) -> Result<(), String> {
    struct Each<F>(F);

    impl<'a, F: FnMut(&'a RawValue) -> Result<(), String>> Visitor<'a> for Each<F> {
        type Value = ();

        fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
            f.write_str("a list")
        }

        fn visit_seq<A: SeqAccess<'a>>(mut self, mut items: A) -> Result<(), A::Error> {
            while let Some(item) = items.next_element()? {
                self.0(item).map_err(A::Error::custom)?;
            }
            Ok(())
        }
    }

    let mut reader = serde_json::Deserializer::from_str(list.get());
    (reader.deserialize_seq(Each(take))).map_err(|error| without_place(&error))
}

fn item(json: &RawValue) -> Result<Item<'_>, String> {
    if json.get().starts_with('{') {
        parse(json.get())
    } else {
        Err("it is not a JSON object".to_owned())
    }
}

fn parse<'a, T: Deserialize<'a>>(json: &'a str) -> Result<T, String> {
    serde_json::from_str(json).map_err(|error| without_place(&error))
}
