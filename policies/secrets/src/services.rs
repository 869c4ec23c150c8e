//! Decides whether a secret is meant for a host, from the names of both.

use fusebox_sdk::{SecretPlace, SecretUse};

/// Each row has the words that name a service in a variable or a command, and its domains.
const SERVICES: &[(&str, &str)] = &[
    ("anthropic claude", "anthropic.com claude.ai"),
    ("aws", "amazonaws.com amazon.com"),
    ("az azure", "azure.com azure.net microsoft.com microsoftonline.com windows.net"),
    ("cf cloudflare", "cloudflare.com workers.dev"),
    ("confluence jira", "atlassian.net atlassian.com"),
    ("dd datadog", "datadoghq.com datadoghq.eu"),
    ("digitalocean do", "digitalocean.com digitaloceanspaces.com"),
    (
        "firebase gcloud gcp gemini google youtube",
        "google.com googleapis.com firebaseio.com run.app",
    ),
    ("gh github", "github.com githubusercontent.com ghcr.io"),
    ("hf huggingface", "huggingface.co hf.co hf.space"),
    ("npm", "npmjs.org npmjs.com"),
    ("openai", "openai.com azure.com"),
    ("slack", "slack.com"),
    ("stripe", "stripe.com"),
];
/// These words say what kind of secret a variable holds, and not whose it is.
const GENERAL_WORDS: &str = "access admin api app auth bearer client id jwt key my pass password pat pwd refresh \
    role secret service session test token user";

pub(crate) fn is_meant_for(secret: &SecretUse, host: &str) -> bool {
    let has = |list: &str, word: &str| list.split_whitespace().any(|listed| listed == word);
    let name = secret.source.to_ascii_lowercase();
    let words = name.split(|letter: char| !letter.is_ascii_alphanumeric());
    let words: Vec<_> =
        words.filter(|word| !word.is_empty() && !has(GENERAL_WORDS, word)).collect();
    let is_under = |domain: &str| {
        host.strip_suffix(domain).is_some_and(|start| start.is_empty() || start.ends_with('.'))
    };

    let known: Vec<_> =
        SERVICES.iter().filter(|(names, _)| words.iter().any(|word| has(names, word))).collect();
    if !known.is_empty() {
        return known.iter().any(|(_, domains)| domains.split(' ').any(is_under));
    }
    let is_named =
        |word: &&str| word.len() > 2 && host.split(['.', '-']).any(|label| label.starts_with(word));
    // Nothing says whose `$API_TOKEN` is, or what a keychain returns, so logging in with it is fine.
    let has_no_owner = words.is_empty() || !name.starts_with('$');
    words.iter().any(is_named) || (has_no_owner && secret.place() == SecretPlace::Login)
}
