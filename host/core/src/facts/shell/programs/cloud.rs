//! Clients for clouds, clusters and hosting services. The verb determines whether a command changes
//! anything.

use super::checks;
use super::family::Family;
use super::network::{is_mutating_method, is_remote};
use crate::event::{CallTag, CommandTag, Connection};
use crate::facts::shell::invocation::Invocation;
use crate::facts::shell::names::list_contains;
use crate::facts::shell::options::Options;
use crate::facts::shell::word::Word;

pub(super) const PROGRAMS: Family = &[
    ("terraform tofu terragrunt", |invocation| {
        infrastructure(
            invocation,
            "apply destroy import taint untaint force-unlock rm mv push delete",
        )
    }),
    ("pulumi cdk cdktf sam serverless sls", |invocation| {
        infrastructure(invocation, "up deploy destroy remove rm delete import bootstrap")
    }),
    ("kubectl oc k3s", |invocation| {
        infrastructure(
            invocation,
            "apply create delete replace patch edit scale autoscale drain cordon uncordon taint label annotate set expose run restart undo cp",
        )
    }),
    ("helm helmfile argocd flux", |invocation| {
        infrastructure(
            invocation,
            "install upgrade uninstall delete rollback apply sync destroy push",
        )
    }),
    ("ansible-playbook", |invocation| {
        invocation.tag_if(!invocation.is_dry_run(), CommandTag::ChangesInfrastructure);
        invocation.record_opaque();
    }),
    (
        "aws gcloud gsutil az doctl hcloud eksctl heroku fly flyctl wrangler firebase netlify railway supabase rclone",
        provider,
    ),
    ("vercel", |invocation| {
        invocation.tag_if(
            invocation.options("").operands.is_empty()
                && !invocation.options("").has("-v --version"),
            CommandTag::Publishes,
        );
        provider(invocation);
    }),
    ("stripe", |invocation| {
        invocation.tag_if(
            has_verb(invocation, "create confirm capture pay cancel update delete post"),
            CommandTag::Spends,
        )
    }),
    ("docker podman docker-compose buildah", |invocation| {
        let options = invocation.options("-f --file -H --context -p");
        invocation.tag_if(
            (0..2).any(|index| options.operand(index) == "push") || options.has("--push"),
            CommandTag::Publishes,
        );
        let drops_volumes =
            options.operand(0) == "volume" && list_contains("rm prune", &options.operand(1));
        let is_teardown = (0..2).any(|index| list_contains("down prune", &options.operand(index)))
            && options.has("-v --volumes");
        invocation.tag_if(drops_volumes || is_teardown, CommandTag::ChangesInfrastructure);
        invocation.tag_if(runs_tests_in_container(invocation.arguments), CommandTag::Checks);
        invocation.record_opaque();
    }),
    ("gh glab", code_host),
];

const VALUE_OPTIONS: &str = "-n --namespace --name --context --kubeconfig --profile --region --project -g --resource-group --app \
    -f --filename -o --output --query -l --endpoint-url -R --repo \
    --ca-bundle --cli-binary-format --cli-connect-timeout --cli-read-timeout --color";
const READ_VERBS: &str =
    "can-i describe diff get list ls read show status tail template top view wait";
/// These commands only read, or change only this machine, whichever verb they contain.
const HARMLESS: &[&str] = &[
    "account set",
    "auth",
    "completion",
    "components",
    "config",
    "configure",
    "eks update-kubeconfig",
    "emulators:start",
    "login",
    "logs start-live-tail",
    "logs start-query",
    "plugin",
    "repo",
];
const WRITE_VERBS: &str = "add apply attach authorize cancel create delete deploy deregister destroy detach disable enable import invoke \
    launch modify promote publish purge put rb mb reboot register remove reset resize restart restore revoke rm rollback run \
    scale send set start stop terminate unset up update upload";

/// Returns whether the command's verb is in `verbs`. Words after the verb are names, even if they
/// look like verbs.
fn has_verb(invocation: &Invocation, verbs: &str) -> bool {
    let operands: Vec<_> =
        invocation.options(VALUE_OPTIONS).operands.iter().map(Word::text).collect();
    let words: Vec<_> = operands
        .iter()
        .map(String::as_str)
        .skip_while(|word| list_contains("alpha beta", word))
        .collect();
    let is_harmless = |start: &&str| words.starts_with(&start.split(' ').collect::<Vec<_>>());
    if HARMLESS.iter().any(is_harmless) {
        return false;
    }
    // The large clouds put a product name first, and their products include `run`, `deploy` and
    // `logs`.
    let (products, depth, more_read_verbs) = match invocation.program {
        "aws" => (1, 1, ""),
        "az" | "gcloud" => (1, 4, ""),
        _ => (0, 4, "logs plan"),
    };
    let candidates = words.into_iter().skip(products).take(depth);
    candidates
        .take_while(|word| !is_verb(READ_VERBS, word) && !list_contains(more_read_verbs, word))
        .any(|word| is_verb(verbs, word))
}

/// `apps:destroy` has its verb last, and `delete-bucket` first.
fn is_verb(verbs: &str, word: &str) -> bool {
    let stem = word.rsplit(':').next().and_then(|verb| verb.split('-').next());
    list_contains(verbs, word) || stem.is_some_and(|stem| list_contains(verbs, stem))
}

fn infrastructure(invocation: &mut Invocation, verbs: &str) {
    let is_on_loopback = invocation
        .options(VALUE_OPTIONS)
        .value("--endpoint-url")
        .is_some_and(|url| Connection::to(Some(&url.text()), false).loopback);
    invocation
        .tag_if(has_verb(invocation, verbs) && !is_on_loopback, CommandTag::ChangesInfrastructure);
    invocation.record_opaque();
}

fn provider(invocation: &mut Invocation) {
    let options = invocation.options(VALUE_OPTIONS);
    let copies = options
        .operands
        .iter()
        .take(3)
        .any(|verb| list_contains("cp mv sync rsync copy move", &verb.text()));
    if let Some(destination) =
        options.operands.last().filter(|destination| copies && is_remote(destination))
    {
        invocation.connect(Some(destination), true);
        invocation.read(options.operands.iter().rev().nth(1).filter(|source| !is_remote(source)));
    }
    invocation.tag_if(has_verb(invocation, "purchase"), CommandTag::Spends);
    invocation.tag_if(
        options.operand(0) == "db" && (options.operand(1) == "push" || options.has("--linked")),
        CommandTag::ChangesDatabase,
    );
    let is_local_stack = invocation.program == "supabase"
        && list_contains("start stop db migration", &options.operand(0));
    infrastructure(invocation, if is_local_stack { "" } else { WRITE_VERBS });
}

fn code_host(invocation: &mut Invocation) {
    let options =
        invocation.options("-R --repo -X --method -f -F --field --raw-field --input -H -q --jq");
    let (noun, verb) = (options.operand(0), options.operand(1));
    match (noun.as_str(), verb.as_str()) {
        ("api", _) => {
            let is_query = verb == "graphql"
                && !invocation.arguments.iter().any(|word| word.text().contains("mutation"));
            let method = options.value("-X --method");
            invocation.connect(
                None,
                if method.is_some() {
                    is_mutating_method(method)
                } else {
                    options.has("-f -F --field --raw-field --input") && !is_query
                },
            );
        }
        (_, "watch") => invocation.tag_call(CallTag::Waits),
        ("release" | "gist", "create" | "upload" | "delete" | "edit") | ("pr" | "mr", "merge") => {
            invocation.tag(CommandTag::Publishes)
        }
        (
            "repo" | "secret" | "variable" | "workflow",
            "create" | "delete" | "archive" | "rename" | "edit" | "set" | "run" | "disable",
        )
        | (_, "delete") => invocation.tag(CommandTag::ChangesInfrastructure),
        // Like a push to a branch, these are visible to others but easy to undo.
        (
            "pr" | "mr" | "issue",
            "create" | "comment" | "edit" | "close" | "reopen" | "review" | "ready",
        ) => invocation.tag(CommandTag::Pushes),
        (_, "checkout" | "clone" | "download") => invocation.record_opaque(),
        _ => invocation.connect(None, false),
    }
}

/// Recognizes `exec` or `run`, followed by options, a container and a command that runs tests.
fn runs_tests_in_container(arguments: &[Word]) -> bool {
    let mut parts = arguments.splitn(2, |word| list_contains("exec run", &word.text()));
    parts.nth(1).is_some_and(|rest| {
        let with_value =
            "-e --env --env-file -v --volume -w --workdir -u --user -p --name --network";
        checks::runs_tests(Options::parse_leading(rest, with_value).operands_from(1))
    })
}
