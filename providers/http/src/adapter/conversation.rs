//! A request's messages, as one server may be sent them.

use std::collections::{HashMap, HashSet};

use imagesize::ImageType;
use serde_json::Value;
use stepgate_core::model::{AssistantMessage, Message, ModelRequest, ToolOffer, ToolResult};
use stepgate_core::{Blob, CallId, Part};

use super::refused::Starts;
use super::schema;

/// In Base64 this is 5 MB, the least that any vendor takes.
const MAX_IMAGE_BYTES: usize = 3_750_000;
const MAX_IMAGE_SIDE: usize = 8000;

/// A request's messages, as one server may be sent them.
#[derive(Clone, Copy, Debug)]
pub struct Conversation<'a> {
    request: &'a ModelRequest,
    issuer: &'a str,
    from: Starts,
}

/// One message. Every protocol must write every kind, so a new one would be a breaking change.
#[derive(Debug)]
pub enum Turn<'a> {
    /// What a user, an operator or the runtime said.
    User(&'a str),
    /// An earlier reply, and its opaque data if that is this server's to have back.
    Assistant(&'a AssistantMessage, Option<&'a str>),
    /// What came of a call, and what the model is shown of that.
    Result(&'a ToolResult, Vec<Content<'a>>),
}

/// A piece of a result. An adapter sends one that it cannot show as its [`text`](Self::text).
#[derive(Debug)]
#[non_exhaustive]
pub enum Content<'a> {
    /// Text that is not blank. It may be the placeholder for something that cannot be shown.
    Text(String),
    /// A picture.
    Image(Image<'a>),
}

/// A picture of a format and a size that every vendor takes.
#[derive(Debug)]
pub struct Image<'a> {
    media_type: &'static str,
    blob: &'a Blob,
}

impl<'a> Conversation<'a> {
    pub(super) fn new(request: &'a ModelRequest, issuer: &'a str, from: Starts) -> Self {
        Self {
            request,
            issuer,
            from,
        }
    }

    /// The request that it is part of.
    pub fn request(&self) -> &'a ModelRequest {
        self.request
    }

    /// The schema of `tool`, in a form that this server takes.
    pub fn schema_of(&self, tool: &ToolOffer) -> Value {
        let usual = schema::for_tool(tool.schema.value());
        if self.from.has_plain_schemas {
            schema::plain(&usual)
        } else {
            usual
        }
    }

    /// Its messages, in order.
    pub fn turns(self) -> impl Iterator<Item = Turn<'a>> {
        let messages = self.request.messages.iter().enumerate();
        messages.map(move |(at, message)| match message {
            Message::User(text) => Turn::User(text),
            Message::Assistant(said) => {
                let opaque = said.opaque.as_ref().filter(|_| at >= self.from.opaque);
                Turn::Assistant(said, opaque.and_then(|data| data.data_for(self.issuer)))
            }
            Message::Result(result) => {
                // Anthropic takes only text in the result of a failed call.
                let shows_images = at >= self.from.images && !result.is_error;
                Turn::Result(result, content(result.output.parts(), shows_images))
            }
        })
    }
}

fn content(parts: &[Part], shows_images: bool) -> Vec<Content<'_>> {
    let pieces = parts.iter().filter_map(|part| {
        if let Part::Image(blob) = part
            && shows_images
            && let Some(image) = Image::recognise(blob)
        {
            return Some(Content::Image(image));
        }
        let text = part.to_text();
        (!text.trim().is_empty()).then_some(Content::Text(text))
    });
    pieces.collect()
}

impl<'a> Content<'a> {
    /// The picture, if it is one.
    pub fn image(&self) -> Option<&Image<'a>> {
        match self {
            Self::Image(image) => Some(image),
            Self::Text(_) => None,
        }
    }

    /// The text, or a placeholder for what is none.
    pub fn text(&self) -> &str {
        match self {
            Self::Text(text) => text,
            Self::Image(_) => "[an image]",
        }
    }
}

impl<'a> Image<'a> {
    /// Detects the format from the bytes and not from the tool's label, because vendors refuse the whole
    /// request if the two differ.
    fn recognise(blob: &'a Blob) -> Option<Self> {
        let media_type = match imagesize::image_type(blob.bytes()).ok()? {
            ImageType::Gif => "image/gif",
            ImageType::Jpeg => "image/jpeg",
            ImageType::Png => "image/png",
            ImageType::Webp => "image/webp",
            _ => return None,
        };
        let size = imagesize::blob_size(blob.bytes()).ok()?;
        let fits =
            blob.bytes().len() <= MAX_IMAGE_BYTES && size.width.max(size.height) <= MAX_IMAGE_SIDE;
        fits.then_some(Self { media_type, blob })
    }

    /// Its format, such as `image/png`.
    pub fn media_type(&self) -> &'static str {
        self.media_type
    }

    /// Its bytes in standard Base64.
    pub fn base64(&self) -> String {
        self.blob.to_base64()
    }

    /// Its bytes as a `data:` URL.
    pub fn data_url(&self) -> String {
        format!("data:{};base64,{}", self.media_type, self.base64())
    }
}

/// The ids that calls go by in one request. No two are the same.
#[derive(Debug, Default)]
pub struct CallIds {
    from_server: HashMap<CallId, String>,
    taken: HashSet<String>,
}

impl CallIds {
    /// Assigns a call its id. It keeps the server's own id, which a signature may need, unless that is
    /// blank or taken.
    pub fn introduce(&mut self, call: CallId, from_server: Option<&str>) -> String {
        if let Some(id) = from_server.filter(|id| !id.trim().is_empty())
            && self.taken.insert(id.to_owned())
        {
            self.from_server.insert(call, id.to_owned());
        }
        let id = self.of(call);
        self.taken.insert(id.clone());
        id
    }

    /// The id that a call goes by. Ours are spelled in nine letters and digits, the only form that
    /// Mistral's models accept.
    pub fn of(&self, call: CallId) -> String {
        match self.from_server.get(&call) {
            Some(id) => id.clone(),
            None => format!("s{:04}c{:03}", call.step(), call.index()),
        }
    }
}
