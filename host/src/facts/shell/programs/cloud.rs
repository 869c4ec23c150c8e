//! Clients of clouds, clusters and hosting services. Their verbs say whether they look or change.

use super::Table;
use super::network::{changes, is_remote};
use crate::event::{CallTag, CommandTag};
use crate::facts::shell::options::lists;
use crate::facts::shell::run::Run;
use crate::facts::shell::word::Word;

pub(super) const PROGRAMS: Table = &[
    ("terraform tofu terragrunt", |run| {
        infrastructure(run, "apply destroy import taint untaint force-unlock rm mv push delete")
    }),
    ("pulumi cdk cdktf sam serverless sls", |run| {
        infrastructure(run, "up deploy destroy remove rm delete import bootstrap")
    }),
    ("kubectl oc k3s", |run| {
        infrastructure(
            run,
            "apply create delete replace patch edit scale autoscale drain cordon uncordon taint label annotate set expose run restart undo cp",
        )
    }),
    ("helm helmfile argocd flux", |run| {
        infrastructure(run, "install upgrade uninstall delete rollback apply sync destroy push")
    }),
    ("ansible-playbook", |run| {
        run.tag_if(
            !run.options("").has("-C --check --syntax-check --list-tasks --list-hosts"),
            CommandTag::ChangesInfrastructure,
        );
        run.opaque();
    }),
    (
        "aws gcloud gsutil az doctl hcloud eksctl heroku fly flyctl wrangler firebase netlify railway supabase rclone",
        provider,
    ),
    ("vercel", |run| {
        run.tag_if(
            run.options("").operands.is_empty() && !run.options("").has("-v --version"),
            CommandTag::Publishes,
        );
        provider(run);
    }),
    ("stripe", |run| {
        run.tag_if(
            has_verb(run, "create confirm capture pay cancel update delete post"),
            CommandTag::Spends,
        )
    }),
    ("docker podman docker-compose buildah", |run| {
        let options = run.options("-f --file -H --context -p");
        run.tag_if(
            (0..2).any(|index| options.operand(index) == "push") || options.has("--push"),
            CommandTag::Publishes,
        );
        let drops_volumes =
            options.operand(0) == "volume" && lists("rm prune", &options.operand(1));
        let is_teardown = (0..2).any(|index| lists("down prune", &options.operand(index)))
            && options.has("-v --volumes");
        run.tag_if(drops_volumes || is_teardown, CommandTag::ChangesInfrastructure);
        run.opaque();
    }),
    ("gh glab", forge),
];

const VALUED: &str = "-n --namespace --name --context --kubeconfig --profile --region --project -g --resource-group --app \
    -f --filename -o --output --query -l --endpoint-url -R --repo \
    --ca-bundle --cli-binary-format --cli-connect-timeout --cli-read-timeout --color";
const LOOKING: &str =
    "can-i describe diff get list ls read show status tail template top view wait";
/// Whatever verb these hold, they only look, or change only this machine.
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
const CHANGING: &str = "add apply attach authorize cancel create delete deploy deregister destroy detach disable enable import invoke \
    launch modify promote publish purge put rb mb reboot register remove reset resize restart restore revoke rm rollback run \
    scale send set start stop terminate unset up update upload";

/// Whether the command's verb is one of these. What follows a verb is a name, whatever it reads like.
fn has_verb(run: &Run, verbs: &str) -> bool {
    let operands: Vec<_> = run.options(VALUED).operands.iter().map(Word::text).collect();
    let words: Vec<_> =
        operands.iter().map(String::as_str).skip_while(|word| lists("alpha beta", word)).collect();
    let is_harmless = |start: &&str| words.starts_with(&start.split(' ').collect::<Vec<_>>());
    if HARMLESS.iter().any(is_harmless) {
        return false;
    }
    // The large clouds name a product first, and theirs include `run`, `deploy` and `logs`.
    let (products, depth, also_looking) = match run.program {
        "aws" => (1, 1, ""),
        "az" | "gcloud" => (1, 4, ""),
        _ => (0, 4, "logs plan"),
    };
    let candidates = words.into_iter().skip(products).take(depth);
    candidates
        .take_while(|word| !is_verb(LOOKING, word) && !lists(also_looking, word))
        .any(|word| is_verb(verbs, word))
}

/// `apps:destroy` has its verb last, and `delete-bucket` first.
fn is_verb(verbs: &str, word: &str) -> bool {
    let stem = word.rsplit(':').next().and_then(|verb| verb.split('-').next());
    lists(verbs, word) || stem.is_some_and(|stem| lists(verbs, stem))
}

fn infrastructure(run: &mut Run, verbs: &str) {
    let is_on_loopback = run
        .options(VALUED)
        .value("--endpoint-url")
        .is_some_and(|url| crate::event::Connection::to(Some(&url.text()), false).loopback);
    run.tag_if(has_verb(run, verbs) && !is_on_loopback, CommandTag::ChangesInfrastructure);
    run.opaque();
}

fn provider(run: &mut Run) {
    let options = run.options(VALUED);
    let copies = options
        .operands
        .iter()
        .take(3)
        .any(|verb| lists("cp mv sync rsync copy move", &verb.text()));
    if let Some(destination) =
        options.operands.last().filter(|destination| copies && is_remote(destination))
    {
        run.connect(Some(destination), true);
        run.read(options.operands.iter().rev().nth(1).filter(|source| !is_remote(source)));
    }
    run.tag_if(has_verb(run, "purchase"), CommandTag::Spends);
    run.tag_if(
        options.operand(0) == "db" && (options.operand(1) == "push" || options.has("--linked")),
        CommandTag::ChangesDatabase,
    );
    let is_local_stack =
        run.program == "supabase" && lists("start stop db migration", &options.operand(0));
    infrastructure(run, if is_local_stack { "" } else { CHANGING });
}

fn forge(run: &mut Run) {
    let options = run.options("-R --repo -X --method -f -F --field --raw-field --input -H -q --jq");
    let (noun, verb) = (options.operand(0), options.operand(1));
    match (noun.as_str(), verb.as_str()) {
        ("api", _) => {
            let is_query = verb == "graphql"
                && !run.arguments.iter().any(|word| word.text().contains("mutation"));
            let method = options.value("-X --method");
            run.connect(
                None,
                if method.is_some() {
                    changes(method)
                } else {
                    options.has("-f -F --field --raw-field --input") && !is_query
                },
            );
        }
        (_, "watch") => run.mark(CallTag::Waits),
        ("release" | "gist", "create" | "upload" | "delete" | "edit") | ("pr" | "mr", "merge") => {
            run.tag(CommandTag::Publishes)
        }
        (
            "repo" | "secret" | "variable" | "workflow",
            "create" | "delete" | "archive" | "rename" | "edit" | "set" | "run" | "disable",
        )
        | (_, "delete") => run.tag(CommandTag::ChangesInfrastructure),
        // Like a push to a branch, these are seen by others and easily taken back.
        (
            "pr" | "mr" | "issue",
            "create" | "comment" | "edit" | "close" | "reopen" | "review" | "ready",
        ) => run.tag(CommandTag::Pushes),
        (_, "checkout" | "clone" | "download") => run.opaque(),
        _ => run.connect(None, false),
    }
}
