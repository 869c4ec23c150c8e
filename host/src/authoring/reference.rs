//! A policy's reference page, from its own description.

use std::io::{self, Write};

use fusebox_core::engine::Description;
use fusebox_core::text::Escaped;
use serde_json::Value;

use super::inspect::Inspection;

/// A schema may refer to itself.
const MAX_DEPTH: u8 = 4;

pub(super) struct Setting {
    pub(super) name: String,
    /// What it takes, in words.
    pub(super) values: String,
    pub(super) default: Option<String>,
    pub(super) meaning: String,
}

pub(crate) fn write(
    out: &mut impl Write,
    Inspection { description, .. }: &Inspection,
) -> io::Result<()> {
    writeln!(out, "# {}\n\n{}", cell(&description.name), cell(&description.summary))?;
    for paragraph in text(&schema_of(description), "description")
        .split("\n\n")
        .filter(|paragraph| !paragraph.is_empty())
    {
        writeln!(out, "\n{}", cell(paragraph))?;
    }
    writeln!(out, "\n| Rule | Catches | Settings |\n|---|---|---|")?;
    for rule in &description.rules {
        let settings: Vec<_> = rule.settings.iter().map(|key| format!("`{}`", cell(key))).collect();
        writeln!(
            out,
            "| `{}` | {} | {} |",
            cell(&rule.name),
            cell(&rule.summary),
            settings.join(", ")
        )?;
    }
    writeln!(out, "\n| Setting | Takes | Default | Meaning |\n|---|---|---|---|")?;
    for Setting { name, values, default, meaning } in settings(description) {
        let default = default.map(|value| format!("`{}`", cell(&value))).unwrap_or_default();
        writeln!(
            out,
            "| `{}` | {} | {default} | {} |",
            cell(&name),
            cell(&values),
            cell(&meaning)
        )?;
    }
    let (version, events) = (cell(&description.version), cell(&description.events.join(", ")));
    writeln!(
        out,
        "\nVersion {version}. It sees: {events}. This page is the output of `fusebox policy inspect --markdown`."
    )
}

pub(super) fn settings(description: &Description) -> Vec<Setting> {
    let schema = schema_of(description);
    // A policy whose settings are all tables of one shape is described by that shape.
    let properties =
        schema.get("properties").or(schema.pointer("/additionalProperties/properties"));
    let required = schema
        .get("required")
        .or(schema.pointer("/additionalProperties/required"))
        .and_then(Value::as_array);
    let is_required =
        |name: &str| required.is_some_and(|names| names.iter().any(|other| other == name));
    let setting = |(name, property): (&String, &Value)| Setting {
        name: name.clone(),
        values: values(property, &schema, MAX_DEPTH),
        default: property
            .get("default")
            .filter(|value| !value.is_null())
            .map(|value| value.to_string().trim_end_matches(".0").replace("\",\"", "\", \"")),
        meaning: format!(
            "{}{}",
            if is_required(name) { "Required. " } else { "" },
            text(property, "description")
        ),
    };
    properties.and_then(Value::as_object).into_iter().flatten().map(setting).collect()
}

fn values(property: &Value, root: &Value, depth: u8) -> String {
    let Some(deeper) = depth.checked_sub(1) else { return String::new() };
    if let Some(target) =
        text(property, "$ref").strip_prefix('#').and_then(|pointer| root.pointer(pointer))
    {
        return values(target, root, deeper);
    }
    let list = |key| {
        property
            .get(key)
            .map(|value| value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice))
    };
    let words: Vec<String> = if let Some(choices) = list("oneOf").or(list("anyOf")) {
        choices.iter().take(16).map(|choice| values(choice, root, deeper)).collect()
    } else if let Some(constants) = list("enum").or(list("const")) {
        constants.iter().map(Value::to_string).collect()
    } else {
        list("type")
            .unwrap_or_default()
            .iter()
            .filter_map(Value::as_str)
            .map(|name| {
                match name {
                    "array" => "list",
                    "boolean" => "true or false",
                    "integer" => "whole number",
                    "string" => "text",
                    "object" => "table",
                    other => other,
                }
                .to_owned()
            })
            .collect()
    };
    words.into_iter().filter(|word| word != "null").collect::<Vec<_>>().join(", ")
}

fn schema_of(description: &Description) -> Value {
    serde_json::from_str(&description.settings_schema).unwrap_or_default()
}

fn text<'a>(schema: &'a Value, key: &str) -> &'a str {
    schema.get(key).and_then(Value::as_str).unwrap_or_default()
}

/// The author's own Markdown is kept, but not HTML, and nothing may end the cell.
fn cell(text: &str) -> String {
    Escaped(text).to_string().replace('|', "\\|").replace('<', "&lt;")
}
