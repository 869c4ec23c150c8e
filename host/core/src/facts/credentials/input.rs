//! Masks the credentials in the JSON input of a tool call.

use std::collections::BTreeSet;

use serde_json::Value;

use super::detect::{Kind, PASSWORD, find, is_password};
use super::markers::{marker, replace};
use super::secrets::Secrets;

/// Masks every string in a tool's input. Returns the kinds and the credentials that it removed.
pub(in crate::facts) fn redact_input(input: &mut Value) -> (BTreeSet<Kind>, Secrets) {
    let (mut kinds, mut secrets) = (BTreeSet::new(), Secrets::default());
    mask_json(input, &mut |kind, secret| {
        kinds.insert(kind);
        secrets.insert(kind, secret);
        marker(kind, secret)
    });
    secrets.remove_visible(input);
    (kinds, secrets)
}

fn mask_json(value: &mut Value, mask: &mut impl FnMut(Kind, &str) -> String) {
    match value {
        Value::String(text) => {
            let found = find(text);
            replace(text, &found, mask);
        }
        Value::Array(items) => items.iter_mut().for_each(|item| mask_json(item, mask)),
        Value::Object(fields) => {
            for (name, field) in fields {
                mask_json(field, mask);
                if let Value::String(text) = field
                    && is_password(name, text)
                {
                    *text = mask(PASSWORD, text);
                }
            }
        }
        _ => {}
    }
}
