//! Turns the result of a query into findings.

use std::collections::BTreeMap;

use fusebox_sdk::{Action, Finding, Rule, SettingsError};
use regorus::Engine;
use regorus::unstable::{Module, Rule as RegoRule, RuleHead};
use serde::{Deserialize, Serialize};
use serde_json::Value;

const REMEDY: &str = "Follow this rule, or explain to the user why the task needs an exception.";
/// The fields in which policies for other tools put their message.
const MESSAGE_FIELDS: [&str; 3] = ["message", "msg", "reason"];

/// For each action, the paths that hold its messages.
#[derive(Deserialize, Serialize)]
pub(crate) struct Mapping(BTreeMap<Action, Paths>);

#[derive(Deserialize, Serialize)]
#[serde(untagged, expecting = "expected a path, or a list of paths")]
enum Paths {
    One(String),
    Many(Vec<String>),
}

impl Mapping {
    pub(crate) fn by_name() -> Self {
        let names = [
            (Action::Steer, "steer"),
            (Action::Ask, "ask"),
            (Action::Deny, "deny"),
            (Action::Halt, "halt"),
        ];
        Self(
            names.into_iter().map(|(action, name)| (action, Paths::One(name.to_owned()))).collect(),
        )
    }

    pub(crate) fn findings(&self, rule: &Rule, result: &Value) -> Vec<Finding> {
        let mut findings = Vec::new();
        for (action, path) in self.paths() {
            let value =
                keys(path).try_fold(result, |value, key| value.get(key)).unwrap_or(&Value::Null);
            let unexplained =
                || rule.finding(action, format!("the Rego condition `{path}` holds"), REMEDY);
            match value {
                _ if path.starts_with("not ") => findings.extend((value != true).then(unexplained)),
                Value::Null | Value::Bool(false) => {}
                Value::Bool(true) => findings.push(unexplained()),
                Value::Array(items) => {
                    findings.extend(items.iter().map(|item| finding(rule, action, item)))
                }
                // In the current syntax, `deny[message] if …` gives an object instead of a set.
                Value::Object(fields) if fields.values().all(|value| value == true) => findings
                    .extend(fields.keys().map(|message| rule.finding(action, message, REMEDY))),
                item => findings.push(finding(rule, action, item)),
            }
        }
        findings
    }

    fn paths(&self) -> impl Iterator<Item = (Action, &str)> {
        self.0.iter().flat_map(|(&action, paths)| {
            let paths = match paths {
                Paths::One(path) => std::slice::from_ref(path),
                Paths::Many(paths) => paths,
            };
            paths.iter().map(move |path| (action, path.as_str()))
        })
    }
}

fn keys(path: &str) -> impl Iterator<Item = &str> {
    path.trim_start_matches("not ").split('.').filter(|key| !key.is_empty())
}

fn finding(rule: &Rule, action: Action, item: &Value) -> Finding {
    let field = |name| item.get(name)?.as_str().map(str::to_owned);
    let message =
        item.as_str().map(str::to_owned).or_else(|| MESSAGE_FIELDS.into_iter().find_map(field));
    let remedy = field("remedy").unwrap_or_else(|| REMEDY.to_owned());
    let mut finding = rule.finding(action, message.unwrap_or_else(|| item.to_string()), remedy);
    (finding.label, finding.target) = (field("rule"), field("target"));
    finding
}

/// Checks that a plain query and its mapping lead to rules. Otherwise everything would pass.
pub(crate) fn check_paths(
    engine: &mut Engine,
    query: &str,
    mapping: Option<&Mapping>,
) -> Result<(), SettingsError> {
    if !query.chars().all(|letter| letter.is_alphanumeric() || "._".contains(letter)) {
        return Ok(());
    }
    let rules: Vec<_> = engine.get_modules().iter().flat_map(|module| rule_paths(module)).collect();
    let exists = |path: &str| {
        let wanted = || keys(query).chain(keys(path));
        rules.iter().any(|rule| keys(rule).zip(wanted()).all(|(one, other)| one == other))
    };
    if !exists("") {
        let packages = engine.get_packages().unwrap_or_default().join(", ");
        let message = format!(
            "no file has rules under `{query}`; set `query` to one of these packages: {packages}"
        );
        return Err(SettingsError::new("query", message));
    }
    let is_rule = rules
        .iter()
        .any(|rule| keys(query).collect::<Vec<_>>().starts_with(&keys(rule).collect::<Vec<_>>()));
    let problem = match mapping {
        Some(mapping) => mapping.paths().find(|(_, path)| !exists(path)).map(|(_, path)| format!("`{query}` has no rule for the path `{path}`")),
        None if is_rule => Some(format!("`{query}` is a rule and not a package; say what its value means, as in `mapping.deny = \".\"`")),
        None => (!Mapping::by_name().paths().any(|(_, path)| exists(path)))
            .then(|| format!("`{query}` has no rule named `steer`, `ask`, `deny` or `halt`; name its rules in `mapping`")),
    };
    problem.map_or(Ok(()), |message| Err(SettingsError::new("mapping", message)))
}

/// Returns a path such as `data.fusebox.deny` for each rule of a module.
fn rule_paths(module: &Module) -> impl Iterator<Item = String> {
    module.policy.iter().map(|rule| {
        let (RegoRule::Default { refr, .. }
        | RegoRule::Spec { head: RuleHead::Compr { refr, .. } | RuleHead::Set { refr, .. } | RuleHead::Func { refr, .. }, .. }) = &**rule;
        let name = refr.span().text().split('[').next().unwrap_or_default();
        format!("data.{}.{name}", module.package.refr.span().text())
    })
}
