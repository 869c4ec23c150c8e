//! The help and dry-run flags of each program. A program that is not listed has none.

/// Every list in a row is separated by spaces.
pub(super) struct Program {
    pub(super) names: &'static str,
    /// Pairs of subcommands and the flags that make them harmless. `s3/rm` is a nested
    /// subcommand, and `*` is any.
    pub(super) flags: &'static [(&'static str, &'static str)],
    /// The options that take no value. A flag directly after any other option does not count.
    pub(super) switches: &'static str,
    /// The options that take a value. Only those that can come before the subcommand, or that can
    /// have the value attached as in `-oyaml`, need to be listed.
    pub(super) value_options: &'static str,
    /// The subcommands whose next operand starts an inner command, which receives the remaining
    /// arguments. `*` means that the program's own options end at its first operand.
    pub(super) passes_on: &'static str,
}

/// These take no value in any of the programs below.
pub(super) const COMMON_SWITCHES: &str =
    "--all --debug --force --quiet --recursive --silent --verbose --yes";

const HELP: (&str, &str) = ("*", "--help -h");
/// This is for programs in which `-h` means something else, such as a host.
const LONG_HELP: (&str, &str) = ("*", "--help");
const DEFAULT: Program =
    Program { names: "", flags: &[HELP], switches: "", value_options: "", passes_on: "" };

pub(super) const PROGRAMS: &[Program] = &[
    Program {
        names: "git",
        flags: &[
            HELP,
            (
                "push clean rm mv add prune remote/prune worktree/prune reflog/expire reflog/delete",
                "--dry-run -n",
            ),
            ("commit fetch pull filter-repo send-email", "--dry-run"),
        ],
        switches: "-4 -6 -A -D -P -X -a -d -f -i -k -p -q -r -u -v -x --amend --atomic --bare --branches --cached \
            --delete --follow-tags --force-if-includes --force-with-lease --hard --ignore-unmatch --mirror --paginate \
            --porcelain --progress --prune --set-upstream --signed --tags --thin",
        value_options: "-C -c -e -m -o --git-dir --namespace --work-tree",
        passes_on: "foreach run",
    },
    Program {
        names: "gh glab",
        flags: &[
            LONG_HELP,
            ("pr mr issue release repo gist secret variable workflow api", "-h"),
            ("pr/create", "--dry-run"),
        ],
        switches: "--admin --auto --delete-branch --draft --fill --generate-notes --merge --prerelease --private \
            --public --rebase --squash --web",
        value_options: "-R --repo",
        ..DEFAULT
    },
    Program {
        names: "npm",
        flags: &[
            HELP,
            (
                "publish unpublish deprecate pack install i ci update uninstall prune dedupe",
                "--dry-run",
            ),
        ],
        switches: "-D -f -g -q -s -ws -y --global --ignore-scripts --json --provenance --save-dev --workspaces",
        value_options: "-C -w --access --loglevel --otp --prefix --registry --tag --userconfig --workspace",
        passes_on: "exec x",
    },
    // These run a script for any subcommand that they do not know, and pass the flags to it.
    Program {
        names: "pnpm bun",
        flags: &[
            ("publish unpublish install add remove update", "--help -h"),
            ("publish", "--dry-run"),
        ],
        switches: "-r -w --ignore-scripts --json --provenance --report-summary",
        value_options: "-C -F --access --cwd --dir --filter --registry --tag",
        ..DEFAULT
    },
    // Yarn 1 ignores `--dry-run`, and publishes.
    Program {
        names: "yarn",
        flags: &[("publish npm install add remove", "--help -h"), ("npm/publish", "--dry-run -n")],
        switches: "--json --non-interactive --provenance --tolerate-republish",
        value_options: "--cwd",
        ..DEFAULT
    },
    Program {
        names: "cargo",
        flags: &[HELP, ("publish update add remove clean", "--dry-run -n")],
        switches: "-q -v --all-features --allow-dirty --frozen --keep-going --locked --offline --release --workspace",
        value_options: "-C -F -Z -j -p --color --config",
        passes_on: "run r",
    },
    Program {
        names: "uv poetry pip pipenv pdm hatch pipx rye conda mamba micromamba pixi bundle mise composer",
        flags: &[HELP, ("publish install add remove update sync lock", "--dry-run")],
        switches: "-U -n -q -v -y --build --skip-existing --upgrade",
        value_options: "-C --directory --project",
        passes_on: "run exec x",
    },
    Program {
        names: "semantic-release release-it",
        flags: &[HELP, ("*", "--dry-run -d")],
        switches: "--ci",
        ..DEFAULT
    },
    Program { names: "np", flags: &[LONG_HELP, ("*", "--dry-run --preview")], ..DEFAULT },
    Program {
        names: "dart flutter deno mix",
        flags: &[
            ("pub/publish publish", "--help -h"),
            ("pub/publish publish hex.publish", "--dry-run"),
            ("pub/publish", "-n"),
        ],
        switches: "--allow-dirty --allow-slow-types",
        ..DEFAULT
    },
    Program {
        names: "apt apt-get",
        flags: &[HELP, ("*", "--dry-run --simulate -s")],
        switches: "-q -y --purge",
        ..DEFAULT
    },
    Program {
        names: "brew",
        flags: &[HELP, ("install upgrade cleanup unlink", "--dry-run -n")],
        ..DEFAULT
    },
    Program {
        names: "make gmake",
        flags: &[HELP, ("*", "--dry-run --just-print --recon -n")],
        switches: "-0 -1 -2 -3 -4 -5 -6 -7 -8 -9 -B -i -j -k -r -s -w --always-make --keep-going",
        value_options: "-C -I -W -f -o",
        ..DEFAULT
    },
    Program {
        names: "just",
        flags: &[HELP, ("*", "--dry-run -n")],
        value_options: "-d -f --justfile",
        passes_on: "*",
        ..DEFAULT
    },
    Program { names: "task", flags: &[HELP, ("*", "--dry -n")], switches: "-f -v", ..DEFAULT },
    Program {
        names: "gradle gradlew",
        flags: &[HELP, ("*", "--dry-run -m")],
        switches: "-i -q --info --offline --stacktrace",
        value_options: "-D -P -p -x",
        ..DEFAULT
    },
    Program {
        names: "terraform tofu terragrunt",
        flags: &[("*", "--help -help -h")],
        switches: "-auto-approve --auto-approve -destroy -json -no-color -refresh-only",
        passes_on: "exec",
        ..DEFAULT
    },
    Program {
        names: "kubectl oc k3s",
        flags: &[
            HELP,
            (
                "annotate apply autoscale cordon create delete drain expose label patch replace rollout/undo run scale \
                 set taint uncordon kubectl",
                "--dry-run",
            ),
        ],
        switches: "-A -R -i -t --all-namespaces --delete-emptydir-data --ignore-daemonsets --ignore-not-found \
            --force-conflicts --insecure-skip-tls-verify --now --overwrite --prune --record --rm --save-config \
            --server-side --validate --wait",
        value_options: "-f -k -l -n -o -p -s -v --as --cluster --context --kubeconfig --namespace --request-timeout --server \
            --token --user",
        passes_on: "exec rsh",
    },
    Program {
        names: "helm",
        flags: &[HELP, ("install upgrade uninstall delete rollback", "--dry-run")],
        switches: "-g -i --atomic --cleanup-on-fail --create-namespace --dependency-update --devel --generate-name \
            --hide-secret --install --keep-history --reset-values --reuse-values --skip-crds --wait --wait-for-jobs",
        value_options: "-f -n -o --kube-context --kubeconfig --namespace",
        ..DEFAULT
    },
    Program {
        names: "argocd",
        flags: &[HELP, ("app/sync", "--dry-run")],
        switches: "--prune",
        ..DEFAULT
    },
    Program {
        names: "eksctl",
        flags: &[HELP, ("create/cluster create/nodegroup", "--dry-run")],
        ..DEFAULT
    },
    Program {
        names: "ansible-playbook",
        flags: &[HELP, ("*", "--check -C --syntax-check --list-tasks --list-hosts")],
        switches: "-D -K -b -k -v --ask-become-pass --ask-vault-pass --become --diff",
        value_options: "-e -i -l -t -u",
        ..DEFAULT
    },
    Program {
        names: "aws",
        flags: &[LONG_HELP, ("s3/cp s3/mv s3/rm s3/sync", "--dryrun"), ("ec2", "--dry-run")],
        switches: "--delete --exact-timestamps --follow-symlinks --only-show-errors --size-only",
        value_options: "--ca-bundle --color --endpoint-url --output --profile --query --region",
        ..DEFAULT
    },
    Program {
        names: "gcloud",
        flags: &[HELP, ("storage/rsync", "--dry-run")],
        switches: "-q -r --async --delete-unmatched-destination-objects",
        value_options: "--account --configuration --project",
        ..DEFAULT
    },
    Program {
        names: "gsutil",
        flags: &[LONG_HELP, ("rsync", "-n")],
        switches: "-R -c -d -m -q -r",
        ..DEFAULT
    },
    Program {
        names: "az",
        flags: &[HELP, ("storage webapp/up", "--dryrun")],
        switches: "-y",
        ..DEFAULT
    },
    Program {
        names: "rclone",
        flags: &[HELP, ("*", "--dry-run -n")],
        switches: "-P -c -q -u -v --checksum --delete-excluded --fast-list --progress --update",
        ..DEFAULT
    },
    Program {
        names: "wrangler firebase supabase",
        flags: &[HELP, ("deploy publish delete versions/upload db/push", "--dry-run")],
        switches: "--include-all --linked --local --minify",
        value_options: "-e --env --project",
        ..DEFAULT
    },
    Program {
        names: "docker podman buildah",
        flags: &[LONG_HELP, ("push volume system image", "-h"), ("compose", "--dry-run")],
        switches: "-a -d -v --all-tags --build --push --remove-orphans --volumes",
        value_options: "-H --context",
        passes_on: "run exec create",
    },
    Program {
        names: "docker-compose",
        flags: &[HELP, ("*", "--dry-run")],
        switches: "-d -v --build --remove-orphans --volumes",
        passes_on: "run exec",
        ..DEFAULT
    },
    Program {
        names: "rsync",
        flags: &[LONG_HELP, ("*", "--dry-run -n")],
        switches: "-A -C -D -E -H -K -L -O -P -R -S -W -X -a -b -c -d -g -h -i -k -l -m -o -p -q -r -t -u -v -x -z \
            --archive --backup --checksum --compress --del --delete --delete-after --delete-before --delete-during \
            --delete-excluded --existing --human-readable --ignore-existing --inplace --itemize-changes --links \
            --partial --perms --progress --relative --remove-source-files --size-only --stats --times --update",
        value_options: "-B -M -T -e -f",
        ..DEFAULT
    },
    Program {
        names: "patch",
        flags: &[LONG_HELP, ("*", "--dry-run")],
        switches: "-N -R -b -f -l -s -t -u --batch --binary --forward --ignore-whitespace --merge --reverse",
        value_options: "-F -d -i -o -p",
        ..DEFAULT
    },
    Program {
        names: "curl",
        switches: "-I -L -S -f -i -k -s -v --fail --location",
        value_options: "-A -F -H -T -X -d -o -u",
        ..DEFAULT
    },
    Program {
        names: "fusebox",
        flags: &[HELP, ("init", "--dry-run")],
        switches: "--json --project --undo",
        passes_on: "run",
        ..DEFAULT
    },
    Program { names: "claude codex gemini", switches: "--bare", ..DEFAULT },
    Program {
        names: "heroku railway netlify vercel fly flyctl lerna gem dotnet",
        switches: "-y --prod",
        passes_on: "run exec dev:exec",
        ..DEFAULT
    },
    Program {
        names: "alembic cdk cdktf changeset doctl drizzle-kit flit flux goreleaser hcloud helmfile knex liquibase \
            maturin mvn mvnw prisma pulumi pytest rake sam sequelize serverless sls stripe twine vsce wget",
        switches: "-y --clean --skip-existing --skip-preview",
        ..DEFAULT
    },
    Program {
        names: "apk clickhouse-client cqlsh createdb dbmate dnf dpkg dropdb dropuser flyway http https killall mariadb \
            mongo mongorestore mongosh mysql mysqladmin nuget pg_restore pgcli pkill pod psql rm xh yum",
        flags: &[LONG_HELP],
        ..DEFAULT
    },
    Program {
        names: "ftp mail mailx mutt nc ncat netcat redis-cli scp sftp ssh sudo telnet valkey-cli",
        flags: &[LONG_HELP],
        passes_on: "*",
        ..DEFAULT
    },
];
