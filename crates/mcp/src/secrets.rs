//! Values that a server is given, and may well repeat when it complains.

use serde_json::Value;
use stepgate_process::Credentials;

pub(crate) fn mask_json(credentials: &Credentials, value: &mut Value) {
    let mask = |inner| mask_json(credentials, inner);
    match value {
        Value::String(text) => *text = credentials.mask(text),
        Value::Array(items) => items.iter_mut().for_each(mask),
        Value::Object(fields) => fields.values_mut().for_each(mask),
        _ => {}
    }
}
