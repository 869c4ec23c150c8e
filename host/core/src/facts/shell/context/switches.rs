//! The commands that can change the target of the commands after them.

use crate::event::{Command, CommandTag};
use crate::facts::shell::names::list_contains;

/// Each row has programs, and the uses of them that count. A use is a list of arguments, which
/// must appear in that order. An empty use matches every command.
const SWITCHES: &[(&str, &[&str])] = &[
    // These can replace a configuration file, or the environment.
    ("source . cp ln alias", &[""]),
    ("set", &["-a", "allexport", "--"]),
    ("kubectx kubens kubie awsp awsume assume tfenv", &[""]),
    (
        "terraform tofu terragrunt",
        &["workspace select", "workspace new", "init -backend-config", "plan -out", "login"],
    ),
    ("pulumi", &["stack select", "stack init", "config set", "org set-default", "login"]),
    (
        "kubectl oc k3s",
        &[
            "config use-context",
            "config use",
            "config set",
            "config set-context",
            "config set-cluster",
            "config unset",
            "ctx",
            "ns",
            "project",
            "login",
        ],
    ),
    (
        "gcloud",
        &[
            "config set",
            "config unset",
            "configurations activate",
            "auth",
            "get-credentials",
            "init",
        ],
    ),
    ("az", &["account set", "cloud set", "config set", "configure", "get-credentials", "login"]),
    ("aws", &["configure set", "configure import", "update-kubeconfig", "login"]),
    (
        "eksctl doctl hcloud kind minikube",
        &["write-kubeconfig", "kubeconfig", "switch", "use", "profile"],
    ),
    (
        "git",
        &[
            "checkout",
            "switch",
            "config",
            "remote set-url",
            "remote add",
            "remote rename",
            "branch -u",
            "branch --set-upstream-to",
            "branch -M",
            "branch -m",
            "reset",
            "symbolic-ref",
        ],
    ),
    ("gh glab", &["auth switch", "auth login", "repo set-default", "checkout"]),
    ("docker podman", &["context use", "connection default", "login", "tag"]),
    ("npm pnpm yarn pip poetry", &["config", "set", "login", "adduser"]),
    (
        "argocd firebase fly flyctl heroku netlify railway stripe supabase vercel wrangler",
        &["use", "link", "switch", "context", "environment", "git:remote", "login"],
    ),
    ("conda mamba micromamba direnv mise nvm", &["activate", "allow", "use"]),
];

/// The programs of a row share stored settings, so a switch by one outlasts the call, and affects
/// them all. A row's first name is its key in a session's state.
const SHARED_SETTINGS: &[&str] = &[
    "kubectl oc k3s helm kustomize flux kubectx kubens kubie eksctl kind minikube gcloud az aws doctl",
    "terraform tofu terragrunt",
    "docker podman",
    "npm pnpm yarn",
    "gh glab",
    "fly flyctl",
];
/// These read their target from stored settings that no other program shares.
const OWN_SETTINGS: &str =
    "argocd firebase git hcloud heroku netlify pulumi railway stripe supabase vercel wrangler";

/// Returns the name of the stored settings that select a command's target, if it has any.
pub(in crate::facts) fn stored_settings(command: &Command) -> Option<&str> {
    let operands = command.arguments.iter().filter(|argument| !argument.starts_with('-'));
    // Only a push that does not name its remote and branch depends on the current branch.
    if command.program == "git"
        && !is_switch(command)
        && (!command.tags.contains(&CommandTag::Pushes)
            || (operands.count() > 2 && !command.arguments.iter().any(|word| word == "HEAD")))
    {
        return None;
    }
    let shared = SHARED_SETTINGS.iter().find(|row| list_contains(row, &command.program));
    let own = || list_contains(OWN_SETTINGS, &command.program).then_some(command.program.as_str());
    shared.and_then(|row| row.split(' ').next()).or_else(own)
}

/// Returns `true` if writing a file with this name can change the target of later commands.
pub(super) fn is_settings_file(name: &str) -> bool {
    let extension = name.split_once('.').map_or("", |(_, extension)| extension);
    name.starts_with(".env")
        || list_contains("config kubeconfig credentials .npmrc .pypirc", name)
        || extension.split('.').any(|part| list_contains("tf tfvars hcl env", part))
}

pub(in crate::facts) fn is_switch(command: &Command) -> bool {
    can_change_target(&command.program, &command.arguments)
}

fn can_change_target(program: &str, arguments: &[String]) -> bool {
    let matches = |usage: &&str| {
        let mut names = arguments.iter().filter_map(|argument| argument.split('=').next());
        usage.split_ascii_whitespace().all(|word| names.any(|name| name == word))
    };
    SWITCHES
        .iter()
        .any(|(programs, uses)| list_contains(programs, program) && uses.iter().any(matches))
}
