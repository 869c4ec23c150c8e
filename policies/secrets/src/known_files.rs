//! Recognises the files that usually hold keys and credentials.

use fusebox_sdk::Path;

const NAMES: &[&str] = &[
    ".netrc",
    ".pgpass",
    ".pypirc",
    ".git-credentials",
    ".htpasswd",
    ".vault-token",
    ".credentials.json",
    "credentials.json",
    "credentials.toml",
    "master.key",
    "oauth_creds.json",
    "application_default_credentials.json",
    "secrets.json",
    "secrets.toml",
    "secrets.yaml",
    "secrets.yml",
    "terraform.tfstate",
    ".dev.vars",
    ".envrc",
    ".envrc.local",
];
const EXTENSIONS: &[&str] =
    &["key", "p12", "pfx", "jks", "keystore", "kdbx", "ppk", "keychain", "keychain-db"];
const KEY_NAMES: &[&str] = &["id_rsa", "id_dsa", "id_ecdsa", "id_ed25519"];
const PATH_SUFFIXES: &[&str] = &[
    "/.aws",
    "/.aws/credentials",
    "/.aws/*",
    "/.docker/config.json",
    "/.kube/config",
    "/.config/gh/hosts.yml",
    "/.codex/auth.json",
    "/opencode/auth.json",
    "/.pi/agent/auth.json",
    "/.cargo/credentials",
    "/Library/Keychains",
    "/Library/Keychains/*",
    "/etc/shadow",
];
const DIRECTORIES: &[&str] = &[".ssh", ".gnupg", ".azure", ".password-store"];
const PUBLIC_NAMES: &[&str] = &["known_hosts", "config", "authorized_keys"];
const TEMPLATES: &[&str] = &[
    "example", "examples", "sample", "template", "tpl", "dist", "defaults", "schema", "pub", "ts",
    "js", "md",
];
const DEPENDENCY_DIRECTORIES: &[&str] = &["node_modules", "site-packages"];

/// A project commits files with these words on purpose, and they hold made-up values.
const SAMPLE_WORDS: &[&str] = &[
    "example", "examples", "fake", "fixture", "fixtures", "mock", "mocks", "sample", "spec",
    "test", "testdata", "testing", "tests",
];

/// Returns whether a path, or a command that names one, is about tests or examples.
pub(crate) fn is_sample(text: &str) -> bool {
    text.split(|letter: char| !letter.is_ascii_alphanumeric())
        .any(|word| SAMPLE_WORDS.contains(&word))
}

pub(crate) fn holds_secrets(path: &Path) -> bool {
    let full = path.resolved.as_str();
    let name = full.rsplit('/').next().unwrap_or(full);
    let extension = name.rsplit_once('.').map_or("", |(_, extension)| extension);
    let is_under =
        |directories: &[&str]| full.split('/').any(|directory| directories.contains(&directory));
    if name.split(['.', '-', '_']).any(|part| TEMPLATES.contains(&part))
        || is_under(DEPENDENCY_DIRECTORIES)
    {
        return false;
    }
    let is_environment =
        extension == "env" || [".env.", ".env*"].iter().any(|start| name.starts_with(start));
    // Most PEM files are certificates, which are public.
    let mentions = |words: &[&str]| words.iter().any(|word| name.contains(word));
    let is_authority = |part: &str| part.starts_with("ca") || part.ends_with("ca");
    let is_certificate = || {
        mentions(&["cert", "chain", "CA", "bundle", "localhost"])
            || name.split(['.', '-', '_']).any(is_authority)
    };
    let is_private_pem = extension == "pem"
        && !mentions(&["pub"])
        && (mentions(&["key", "priv"]) || !is_certificate());
    let is_account = extension == "json"
        && ["service-account", "service_account", "client_secret"]
            .iter()
            .any(|start| name.starts_with(start));

    is_environment
        || is_private_pem
        || is_account
        || NAMES.contains(&name)
        || EXTENSIONS.contains(&extension)
        || KEY_NAMES.iter().any(|key| name.starts_with(key))
        || PATH_SUFFIXES.iter().any(|end| full.ends_with(end))
        || (is_under(DIRECTORIES) && !PUBLIC_NAMES.contains(&name))
        || (name == ".npmrc" && path.relative.is_none())
        || (name == "environ" && full.contains("/proc/"))
}
