//! The types of the tables that the build script generates. `docs/programs.md` describes the keys
//! that they come from.
//!
//! A list of names is one string, separated by spaces. A *selector* names some of a command's
//! arguments, as [`Options::select`](crate::facts::shell::options::Options::select) describes.

use crate::event::{Access, CallTag, CommandTag, FileTag};

pub(super) struct Tables {
    /// The index in `programs` of each name, sorted by name.
    pub(super) names: &'static [(&'static str, usize)],
    pub(super) programs: &'static [Program],
    pub(super) dry_runs: &'static [DryRun],
    pub(super) switches: &'static [Switch],
    pub(super) stored_settings: &'static [&'static str],
}

#[expect(clippy::struct_excessive_bools, reason = "a program can have any combination")]
pub(in crate::facts::shell) struct Program {
    pub(in crate::facts::shell) value_options: &'static str,
    /// Whether its options end at the first operand.
    pub(in crate::facts::shell) has_options_first: bool,
    /// Whether it can have effects that its rules do not state.
    pub(in crate::facts::shell) is_opaque: bool,
    /// Whether it prints what it reads.
    pub(in crate::facts::shell) is_filter: bool,
    /// Whether it runs a command without changing that command's target.
    pub(in crate::facts::shell) is_transparent: bool,
    pub(in crate::facts::shell) is_test_runner: bool,
    /// Whether an interpreter can run it, as in `python manage.py`.
    pub(in crate::facts::shell) is_script: bool,
    pub(in crate::facts::shell) verb: VerbPosition,
    pub(in crate::facts::shell) rules: &'static [Rule],
}

/// Where a program with many subcommands has its verb.
pub(in crate::facts::shell) struct VerbPosition {
    pub(super) ignoring: &'static str,
    pub(super) after: usize,
    pub(super) within: usize,
    pub(super) reading: &'static str,
}

pub(in crate::facts::shell) struct Rule {
    pub(in crate::facts::shell) conditions: &'static [Condition],
    pub(in crate::facts::shell) effects: &'static [Effect],
    pub(in crate::facts::shell) is_last: bool,
    /// A command that matches, and one that does not.
    #[cfg(test)]
    pub(in crate::facts::shell) examples: [&'static str; 2],
}

pub(in crate::facts::shell) enum Condition {
    Program(&'static str),
    /// One of these patterns matches the arguments.
    Arguments(&'static [&'static str]),
    Verb(&'static str),
    /// The call has set one of these variables.
    Variable(&'static str),
    /// The arguments or the input come from a command that prints this.
    Given(Data),
}

pub(in crate::facts::shell) enum Effect {
    Tag(CommandTag),
    CallTag(CallTag),
    Files(&'static str, Access, &'static [FileTag]),
    Format(&'static str),
    Fetch(&'static str),
    Send(&'static str),
    /// The selector of the files that it posts where other people can read them.
    Post(&'static str),
    /// The selectors of a command and of its directory, and where it runs.
    Run(&'static str, &'static str, Place),
    Task(&'static str),
    Code(&'static str),
    CmdletFor(&'static str),
    Database(DataChange),
    /// The selectors of statements and of files with statements, and where the database is.
    Statements(&'static str, &'static str, Place),
    Prints(Data),
    Hides(Data),
    Analyze(Analyzer),
    Opaque(bool),
}

#[derive(Clone, Copy, PartialEq)]
pub(in crate::facts::shell) enum Place {
    Here,
    /// Another machine, whose shell reads the command's words as a script.
    Host,
    /// A container on another machine.
    Cluster,
    /// A running container on this machine.
    Container,
    /// A container that is created for the command, and so holds nobody's files.
    NewContainer,
}

impl Place {
    pub(in crate::facts::shell) fn is_local_container(self) -> bool {
        matches!(self, Self::Container | Self::NewContainer)
    }
}

/// A kind of output that matters to the command that receives it.
#[derive(Clone, Copy, PartialEq)]
pub(in crate::facts::shell) enum Data {
    Credential,
    /// The value of every variable.
    Environment,
    /// The content of a file, a credential or a download.
    Values,
    /// Text that was downloaded or decoded.
    Download,
    /// Everything of a kind, such as the id of every container.
    All,
}

/// What a command does to a database, from least to most harmful.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(in crate::facts) enum DataChange {
    Reads,
    Changes,
    Deletes,
    /// It removes or overwrites a whole table, or more.
    Wipes,
}

/// The code for a program whose arguments are a language of their own.
#[derive(Clone, Copy)]
pub(in crate::facts::shell) enum Analyzer {
    ApplyPatch,
    Awk,
    Basename,
    Cat,
    Cd,
    Copy,
    Curl,
    Dd,
    Dirname,
    Echo,
    Editor,
    Env,
    Eval,
    Fd,
    Find,
    Git,
    Grep,
    Httpie,
    Interpreter,
    InvokeExpression,
    Jq,
    Just,
    Lines,
    Link,
    Ls,
    Make,
    Mktemp,
    Move,
    Node,
    PackageScript,
    PackageScripts,
    Patch,
    Perl,
    Popd,
    Powershell,
    Printenv,
    Printf,
    Python,
    Read,
    Realpath,
    RemoveItem,
    Rsync,
    Sed,
    SetContent,
    Shell,
    Shift,
    Silent,
    Source,
    Sqlite,
    Tar,
    Task,
    Tee,
    TestRunner,
    Transfer,
    Trap,
    Truncate,
    Unset,
    Unzip,
    Upload,
    Watch,
    WebRequest,
    Wget,
    Xargs,
}

pub(in crate::facts::shell) struct DryRun {
    pub(in crate::facts::shell) names: &'static str,
    /// Pairs of subcommands and the flags that make them harmless.
    pub(in crate::facts::shell) flags: &'static [(&'static str, &'static str)],
    pub(in crate::facts::shell) switches: &'static str,
    pub(in crate::facts::shell) value_options: &'static str,
    pub(in crate::facts::shell) passes_on: &'static str,
    #[cfg(test)]
    pub(in crate::facts::shell) examples: [&'static str; 2],
}

pub(in crate::facts::shell) struct Switch {
    pub(in crate::facts::shell) names: &'static str,
    pub(in crate::facts::shell) uses: &'static [&'static str],
    #[cfg(test)]
    pub(in crate::facts::shell) examples: [&'static str; 2],
}
