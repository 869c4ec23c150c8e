//! Puts the text of the `rego` policy's files into its settings.
//!
//! The files are then trusted, bundled and audited like any other setting.

use serde_json::{Map, Value};

use super::bundle::Contents;
use super::error::KeyError;
use super::resolver::{ComponentResolver, SourceContext, SourceRequest};

pub(super) const NAME: &str = "rego";
const KEY: &str = "files";

pub(super) fn has_read_files(table: &Map<String, Value>) -> bool {
    table.get(KEY).is_some_and(Value::is_object)
}

/// Replaces a list of paths with a table of each path's text. The policy rejects any other value.
pub(super) fn read_files(
    policy: &str,
    table: &mut Map<String, Value>,
    context: SourceContext,
    resolver: ComponentResolver,
) -> Result<(), KeyError> {
    let Some(files) = table.get_mut(KEY).filter(|files| !files.is_object()) else { return Ok(()) };
    let error = |message: &str| KeyError::new(["policy", policy, KEY], message);
    let mut read = |path: &Value| {
        let source = path.as_str().ok_or_else(|| error("expected a list of paths"))?;
        match resolver(&SourceRequest { source, is_text: true, context }) {
            Ok(Contents::Text(text)) => {
                Ok((source.to_owned(), text.trim_start_matches('\u{feff}').into()))
            }
            Ok(_) => Err(error(&format!("{source} is not a text file"))),
            Err(cause) => Err(error(&format!("{cause:#}"))),
        }
    };
    let paths = files.as_array().map_or(std::slice::from_ref(&*files), Vec::as_slice);
    *files = paths.iter().map(&mut read).collect::<Result<Map<_, _>, _>>()?.into();
    Ok(())
}
