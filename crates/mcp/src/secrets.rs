//! Values that a server is given, and may well repeat when it complains or logs.

use std::collections::VecDeque;
use std::sync::Arc;

use parking_lot::Mutex;
use serde_json::Value;
use stepgate_core::model::ModelReply;
use stepgate_core::{Json, ProposedCall, Secrets};
use stepgate_process::Credentials;

/// How many secret arguments of a server's latest calls are looked for.
const MAX_ARGUMENTS: usize = 1000;
/// How many of its latest tokens are looked for.
const MAX_TOKENS: usize = 16;

/// A server's credentials, and the secret arguments that it has been sent. Clones share what they learn.
#[derive(Clone, Default)]
pub(crate) struct ServerSecrets {
    /// What is masked in errors and logs.
    pub(crate) credentials: Credentials,
    /// What is masked in results too.
    pub(crate) keys: Credentials,
    tokens: Arc<Mutex<VecDeque<String>>>,
    arguments: Arc<Mutex<VecDeque<Json>>>,
}

impl ServerSecrets {
    pub(crate) fn new(credentials: Credentials, keys: Credentials) -> Self {
        Self {
            credentials,
            keys,
            ..Self::default()
        }
    }

    /// Remembers a token of `Authorization`, or one that would get such a token.
    pub(crate) fn note_token(&self, token: &str) {
        let mut tokens = self.tokens.lock();
        tokens.retain(|known| known != token);
        tokens.push_front(token.to_owned());
        tokens.truncate(MAX_TOKENS);
    }

    /// The keys and tokens. They are never legitimate data, so they are masked even in a successful result.
    pub(crate) fn tokens(&self) -> Credentials {
        let mut all = self.keys.clone();
        self.tokens
            .lock()
            .iter()
            .for_each(|token| all.add_token(token));
        all
    }

    pub(crate) fn without_tokens(&self, mut value: Value) -> Value {
        let tokens = self.tokens();
        if !tokens.is_empty() {
            mask_json(&mut value, &|text| tokens.mask(text));
        }
        value
    }

    /// The credentials, keys and tokens.
    pub(crate) fn all(&self) -> Credentials {
        self.tokens().and(&self.credentials)
    }

    /// Remembers the values of the `secrets` among `args`.
    pub(crate) fn note(&self, secrets: &Secrets, args: &Json) {
        if secrets.is_empty() {
            return;
        }
        for (name, value) in args.entries().into_iter().flatten() {
            if secrets.names().any(|secret| secret == name) {
                let mut known = self.arguments.lock();
                known.retain(|earlier| *earlier != value);
                known.push_front(value);
                known.truncate(MAX_ARGUMENTS);
            } else {
                self.note(secrets, &value);
            }
        }
        (args.items().into_iter().flatten()).for_each(|item| self.note(secrets, &item));
    }

    /// Masks text that the server sent outside any call, which no run's secrets would cover.
    pub(crate) fn mask(&self, text: &str) -> String {
        const FIELD: &str = "secret argument";
        let call = |value: &Json| ProposedCall::raw("", format!(r#"{{"{FIELD}":{value}}}"#));
        let calls: Vec<_> = self.arguments.lock().iter().map(call).collect();
        let said = ModelReply::new(self.all().mask(text), calls);
        Secrets::from_iter([FIELD]).mask_reply(&said).text
    }
}

/// Passes each string and key in `value` through `mask`.
pub(crate) fn mask_json(value: &mut Value, mask: &impl Fn(&str) -> String) {
    match value {
        Value::String(text) => *text = mask(text),
        Value::Array(items) => items.iter_mut().for_each(|item| mask_json(item, mask)),
        Value::Object(fields) => {
            let masked = |(key, mut field): (String, Value)| {
                mask_json(&mut field, mask);
                (mask(&key), field)
            };
            *fields = std::mem::take(fields).into_iter().map(masked).collect();
        }
        _ => {}
    }
}
