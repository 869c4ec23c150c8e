//! The commands that can change the target of the commands after them.

use crate::facts::shell::names::list_contains;

/// Each row has programs, and the uses of them that count. A use is a list of arguments, which
/// must appear in that order. An empty use matches every command.
const SWITCHES: &[(&str, &[&str])] = &[
    // These can replace a configuration file, or the environment.
    ("source . cp ln alias", &[""]),
    ("set", &["-a", "allexport"]),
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

pub(super) fn can_change_target(program: &str, arguments: &[String]) -> bool {
    let matches = |usage: &&str| {
        let mut names = arguments.iter().filter_map(|argument| argument.split('=').next());
        usage.split_ascii_whitespace().all(|word| names.any(|name| name == word))
    };
    SWITCHES
        .iter()
        .any(|(programs, uses)| list_contains(programs, program) && uses.iter().any(matches))
}
