//! Masks the credentials in a call's facts, after the analysis has read the original input.
//!
//! Policies and the journal see only the masked facts, so masking must not remove an effect or
//! change what an effect means.

use super::PathResolver;
use super::credentials::{self, Secrets};
use crate::event::{CallFacts, Command, FileEffect, FileTag};
use crate::text::digest;

const MAX_SUMMARY: usize = 100;
const MAX_CAUSE: usize = 80;

/// Masks every string in `facts`, and then shortens those that are only for display.
pub(super) fn mask(facts: &mut CallFacts, secrets: &Secrets, paths: &PathResolver) {
    facts.summary = secrets.excerpt(&facts.summary, MAX_SUMMARY);
    let effects = &mut facts.effects;
    for command in &mut effects.commands {
        mask_command(command, secrets);
    }
    for file in &mut effects.files {
        mask_path(file, secrets, paths);
        for edit in file.edits.iter_mut().flatten() {
            for text in edit.before.iter_mut().chain([&mut edit.after]) {
                secrets.mask(text);
            }
        }
    }
    for host in effects.connections.iter_mut().filter_map(|connection| connection.host.as_mut()) {
        secrets.mask(host);
    }
    for secret in &mut effects.secrets {
        secret.source = secrets.excerpt(&secret.source, MAX_CAUSE);
        if let Some(host) = &mut secret.host {
            secrets.mask(host);
        }
    }
    for opaque in &mut effects.opaque {
        opaque.cause = secrets.excerpt(&opaque.cause, MAX_CAUSE);
    }
}

/// Different secrets can have the same marker, so the context gains a digest of what was masked.
fn mask_command(command: &mut Command, secrets: &Secrets) {
    let mut originals = String::new();
    let mut previous = "";
    let words = std::iter::once(&mut command.program).chain(&mut command.arguments);
    for text in words.chain(&mut command.context) {
        let original = text.clone();
        if secrets.mask(text) || credentials::redact_option_value(previous, text) {
            originals.extend([&original, "\0"]);
        }
        previous = text;
    }
    if !originals.is_empty() {
        let detail = format!("with credentials {}", digest(&originals));
        command.context = Some(match command.context.take() {
            Some(context) => format!("{context}, {detail}"),
            None => detail,
        });
    }
}

/// Replaces the credentials in a path with wildcards.
///
/// With a marker in it, the path would name a file that does not exist, and deleting a missing file
/// is harmless. A pattern still matches the real file. Policies classify a file by its directories
/// and its extension, so a wildcard never replaces a `/` or an extension.
fn mask_path(file: &mut FileEffect, secrets: &Secrets, paths: &PathResolver) {
    // The workspace's root does not come from the call, so it is not masked.
    let written = file.path.short();
    // The name of an existing file is not a secret, even if the call also uses it as a password.
    let uses_secret =
        !secrets.occurrences(written).is_empty() && paths.exists(&file.path) != Some(true);
    let mask_name = |name: &str| {
        let mut found = credentials::find(name);
        if found.is_empty() && uses_secret {
            found = secrets.occurrences(name);
        }
        let mut name = name.to_owned();
        credentials::replace(&mut name, &found, wildcard);
        name
    };
    let masked = written.split('/').map(mask_name).collect::<Vec<_>>().join("/");
    if masked != written {
        let root = file.path.resolved.strip_suffix(written).unwrap_or_default();
        file.path.resolved = format!("{root}{masked}");
        file.path.relative = file.path.relative.is_some().then_some(masked);
        file.tags.insert(FileTag::Pattern);
    }
}

/// Returns whether masking turns the path of an existing file into `pattern`.
pub(super) fn masks_to(path: &str, pattern: &str) -> bool {
    let mask_name = |name: &str| {
        let mut masked = name.to_owned();
        credentials::replace(&mut masked, &credentials::find(name), wildcard);
        masked
    };
    path.split('/').map(mask_name).eq(pattern.split('/'))
}

/// Keeps the public prefix of a token, such as `ghp`, so that the pattern matches few other files.
fn wildcard(kind: &str, secret: &str) -> String {
    let prefix = secret.get(..3).filter(|_| credentials::is_token(kind)).unwrap_or_default();
    let is_extension = |part: &&str| part.len() <= 5 && part.chars().all(char::is_alphabetic);
    let mut parts: Vec<_> = secret.rsplit('.').take_while(is_extension).collect();
    parts.push("*");
    parts.reverse();
    format!("{prefix}{}", parts.join("."))
}

#[cfg(test)]
mod tests;
