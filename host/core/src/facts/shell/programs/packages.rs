//! Package managers, which install, publish, and run other programs.

use super::family::Family;
use super::{checks, wrappers};
use crate::event::CommandTag;
use crate::facts::shell::invocation::Invocation;
use crate::facts::shell::names::list_contains;
use crate::facts::shell::options::Options;

pub(super) const PROGRAMS: Family = &[
    ("npm pnpm yarn bun", node),
    ("npx bunx pnpx uvx", |invocation| {
        wrappers::wrap(invocation, "-p --package --from --with --python", 0)
    }),
    (
        "uv poetry pipenv pdm hatch pipx rye conda mamba micromamba pixi bundle coverage mise",
        |invocation| {
            let options = invocation.leading_options("--directory --project -C");
            if list_contains("run exec", &options.operand(0)) {
                let rest = Options::parse_leading(
                    options.operands_from(1),
                    "-n --name -p --python --with --group --extra --package --source",
                );
                return invocation.in_dir(options.value("--directory -C").as_ref(), |invocation| {
                    invocation.run(&rest.operands)
                });
            }
            manager(invocation);
        },
    ),
    ("c8 nyc", |invocation| {
        wrappers::wrap(invocation, "-r --reporter -x --exclude -n --include", 0)
    }),
    ("cargo", |invocation| {
        let options = invocation.options("--manifest-path --config -Z -C");
        let verb = options.operand(usize::from(options.operand(0).starts_with('+')));
        invocation.tag_if(
            list_contains("test t nextest build b check c clippy", &verb),
            CommandTag::Checks,
        );
        invocation.tag_if(list_contains("publish yank", &verb), CommandTag::Publishes);
        invocation.record_opaque();
    }),
    ("composer", |invocation| {
        let options = invocation.leading_options("-d --working-dir");
        let runs_script = list_contains("run run-script", &options.operand(0));
        checks::task(invocation, &options.operand(runs_script.into()));
        manager(invocation);
    }),
    (
        "pip twine flit maturin gem nuget pod vsce lerna changeset apt apt-get apk dnf yum brew dpkg",
        manager,
    ),
    ("semantic-release goreleaser release-it np", |invocation| {
        invocation.tag_if(
            !invocation.options("").has("--snapshot --version")
                && invocation.options("").operand(0) != "check",
            CommandTag::Publishes,
        );
        invocation.record_opaque();
    }),
];

const PUBLISHING: &str = "publish unpublish upload push yank deprecate";
const INSTALLING: &str = "install i ci add update upgrade sync download";
const READING: &str = "list ls show info view freeze search outdated why help";

fn manager(invocation: &mut Invocation) {
    let verb =
        invocation.options("--prefix --cwd -C --filter -F -w --workspace --registry").operand(0);
    invocation.tag_if(list_contains(PUBLISHING, &verb), CommandTag::Publishes);
    if list_contains(INSTALLING, &verb) {
        invocation.connect(None, false);
    }
    if !list_contains(READING, &verb) {
        invocation.record_opaque();
    }
}

fn node(invocation: &mut Invocation) {
    let options =
        invocation.leading_options("--prefix --cwd -C --dir --filter -F -w --workspace --registry");
    let verb = options.operand(0);
    match verb.as_str() {
        "exec" | "dlx" | "x" => {
            let rest = Options::parse_leading(options.operands_from(1), "-p --package");
            return invocation.run(&rest.operands);
        }
        "jest" | "vitest" | "mocha" | "tsc" | "rimraf" | "playwright" => {
            return invocation.run(&options.operands);
        }
        "run" | "run-script" | "npm" => checks::task(invocation, &options.operand(1)),
        "workspace" => checks::task(invocation, &options.operand(2)),
        "t" => invocation.tag(CommandTag::Checks),
        _ if !list_contains(INSTALLING, &verb) => checks::task(invocation, &verb),
        _ => {}
    }
    manager(invocation);
}
