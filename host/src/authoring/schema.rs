//! Describes a policy's settings from its JSON Schema.

use fusebox_core::engine::Description;
use serde_json::Value;

/// Limits recursion, because a schema can refer to itself.
const MAX_DEPTH: u8 = 4;

pub(super) struct Setting {
    pub(super) name: String,
    /// The accepted values, in words.
    pub(super) values: String,
    pub(super) default: Option<String>,
    pub(super) meaning: String,
}

/// Returns the text that describes the settings as a whole.
pub(super) fn overview(description: &Description) -> String {
    string_field(&parse_schema(description), "description").to_owned()
}

pub(super) fn settings(description: &Description) -> Vec<Setting> {
    let schema = parse_schema(description);
    // If every setting is a table with the same fields, those fields are listed instead.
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
        values: describe_values(property, &schema, MAX_DEPTH),
        default: property
            .get("default")
            .filter(|value| !value.is_null())
            .map(|value| value.to_string().trim_end_matches(".0").replace("\",\"", "\", \"")),
        meaning: format!(
            "{}{}",
            if is_required(name) { "Required. " } else { "" },
            string_field(property, "description")
        ),
    };
    properties.and_then(Value::as_object).into_iter().flatten().map(setting).collect()
}

fn describe_values(property: &Value, root: &Value, depth: u8) -> String {
    let Some(remaining_depth) = depth.checked_sub(1) else { return String::new() };
    if let Some(target) =
        string_field(property, "$ref").strip_prefix('#').and_then(|pointer| root.pointer(pointer))
    {
        return describe_values(target, root, remaining_depth);
    }
    let list = |key| {
        property
            .get(key)
            .map(|value| value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice))
    };
    let words: Vec<String> = if let Some(choices) = list("oneOf").or(list("anyOf")) {
        choices
            .iter()
            .take(16)
            .map(|choice| describe_values(choice, root, remaining_depth))
            .collect()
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
    words
        .into_iter()
        .filter(|word| !word.is_empty() && word != "null")
        .collect::<Vec<_>>()
        .join(", ")
}

fn parse_schema(description: &Description) -> Value {
    serde_json::from_str(&description.settings_schema)
        .inspect_err(|error| tracing::warn!("the settings schema is not valid JSON: {error}"))
        .unwrap_or_default()
}

fn string_field<'a>(schema: &'a Value, key: &str) -> &'a str {
    schema.get(key).and_then(Value::as_str).unwrap_or_default()
}
