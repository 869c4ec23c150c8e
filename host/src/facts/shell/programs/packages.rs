//! Package managers, which install, publish, and run other programs.

use super::{Table, checks, wrappers};
use crate::event::CommandTag;
use crate::facts::shell::options::lists;
use crate::facts::shell::run::Run;

pub(super) const PROGRAMS: Table = &[
    ("npm pnpm yarn bun", node),
    ("npx bunx pnpx uvx", |run| wrappers::wrap(run, "-p --package --from --with --python", 0)),
    (
        "uv poetry pipenv pdm hatch pipx rye conda mamba micromamba pixi bundle coverage mise",
        |run| {
            let options = run.leading_options("--directory --project -C");
            if lists("run exec", &options.operand(0)) {
                let rest = crate::facts::shell::options::Options::parse_leading(
                    options.operands_from(1),
                    "-n --name -p --python --with --group --extra --package --source",
                );
                return run.within(options.value("--directory -C").as_ref(), |run| {
                    run.run(&rest.operands)
                });
            }
            manager(run);
        },
    ),
    ("cargo", |run| {
        let options = run.options("--manifest-path --config -Z -C");
        let verb = options.operand(usize::from(options.operand(0).starts_with('+')));
        run.tag_if(lists("test t nextest build b check c clippy", &verb), CommandTag::Checks);
        run.tag_if(lists("publish yank", &verb), CommandTag::Publishes);
        run.tag_if(verb == "publish" && options.has("-n"), CommandTag::DryRun);
        run.opaque();
    }),
    (
        "pip twine flit maturin gem composer nuget pod vsce lerna changeset apt apt-get apk dnf yum brew dpkg",
        manager,
    ),
    ("semantic-release goreleaser release-it np", |run| {
        run.tag_if(
            !run.options("").has("--snapshot --version") && run.options("").operand(0) != "check",
            CommandTag::Publishes,
        );
        run.opaque();
    }),
];

const PUBLISHING: &str = "publish unpublish upload push yank deprecate";
const INSTALLING: &str = "install i ci add update upgrade sync download";
const LOOKING: &str = "list ls show info view freeze search outdated why help";

fn manager(run: &mut Run) {
    let verb = run.options("--prefix --cwd -C --filter -F -w --workspace --registry").operand(0);
    run.tag_if(lists(PUBLISHING, &verb), CommandTag::Publishes);
    if lists(INSTALLING, &verb) {
        run.connect(None, false);
    }
    if !lists(LOOKING, &verb) {
        run.opaque();
    }
}

fn node(run: &mut Run) {
    let options =
        run.leading_options("--prefix --cwd -C --dir --filter -F -w --workspace --registry");
    let verb = options.operand(0);
    match verb.as_str() {
        "exec" | "dlx" | "x" => {
            let rest = crate::facts::shell::options::Options::parse_leading(
                options.operands_from(1),
                "-p --package",
            );
            return run.run(&rest.operands);
        }
        "jest" | "vitest" | "tsc" | "rimraf" | "playwright" => return run.run(&options.operands),
        "run" | "run-script" | "npm" => checks::task(run, &options.operand(1)),
        "workspace" => checks::task(run, &options.operand(2)),
        "t" => run.tag(CommandTag::Checks),
        _ if !lists(INSTALLING, &verb) => checks::task(run, &verb),
        _ => {}
    }
    manager(run);
}
