//! Coreutils and similar programs, which read, copy, move, archive and delete files.

use crate::event::{Access, FileTag};
use crate::facts::shell::invocation::Invocation;
use crate::facts::shell::options::Options;
use crate::facts::shell::stream::Stream;
use crate::facts::shell::walk::with_content;
use crate::facts::shell::word::Word;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Transfer {
    Copy,
    Move,
    Link,
}

pub(super) fn cat(invocation: &mut Invocation) {
    let options = invocation.options("");
    invocation.read(&options.operands);
    invocation.stdout = match &options.operands[..] {
        _ if options.has("-n -b -A -v -e -t") => Stream::Unknown,
        [] => invocation.stdin.clone(),
        [file] if file.text() == "-" => invocation.stdin.clone(),
        [file] if file.text() == "/dev/null" => Stream::Text("".into()),
        [file] => invocation.written_content(file).map_or(Stream::Unknown, Stream::Text),
        _ => Stream::Unknown,
    };
}

/// A filter prints some of its input lines, so the input names include all the output names.
pub(super) fn lines(invocation: &mut Invocation) {
    let options = invocation.parse();
    invocation.read(&options.operands);
    if options.operands.is_empty() && matches!(invocation.stdin, Stream::Names(_)) {
        invocation.stdout = invocation.stdin.clone();
    }
}

pub(super) fn list(invocation: &mut Invocation) {
    let options = invocation.options("-I -w");
    invocation.record_access(Access::Read, &options.operands, &[FileTag::Metadata]);
    if !options.operands.is_empty()
        && !options.has("-l -R")
        && !options.operands.iter().any(|operand| invocation.is_dir(operand))
    {
        invocation.stdout = Stream::Names(options.operands.into());
    }
}

pub(super) fn tee(invocation: &mut Invocation) {
    let options = invocation.options("");
    options.operands.iter().for_each(|file| {
        write_content(invocation, file, invocation.stdin.text(), options.has("-a --append"))
    });
    invocation.stdout = invocation.stdin.clone();
}

fn write_content(invocation: &mut Invocation, file: &Word, content: Option<&str>, appends: bool) {
    if let Some(file) = invocation.effect_on(Access::Write, file) {
        invocation.shell.add_file(with_content(file, content, appends));
    }
}

pub(super) fn truncate(invocation: &mut Invocation) {
    let options = invocation.options("-s --size -r --reference");
    let content = options.value("-s --size").is_some_and(|size| size.text() == "0").then_some("");
    options.operands.iter().for_each(|file| write_content(invocation, file, content, false));
}

pub(super) fn dd(invocation: &mut Invocation) {
    let operand = |name| invocation.arguments.iter().find_map(|word| word.strip_prefix(name));
    let (input, output) = (operand("if="), operand("of="));
    invocation.read(&input);
    invocation.write(&output);
}

pub(super) fn cp(invocation: &mut Invocation) {
    copy(invocation, &invocation.parse(), Transfer::Copy)
}

pub(super) fn mv(invocation: &mut Invocation) {
    copy(invocation, &invocation.parse(), Transfer::Move)
}

pub(super) fn ln(invocation: &mut Invocation) {
    copy(invocation, &invocation.parse(), Transfer::Link)
}

pub(super) fn copy(invocation: &mut Invocation, options: &Options, transfer: Transfer) {
    let mut sources = options.operands.clone();
    let target_dir = options.value("-t --target-directory");
    let here = || (transfer == Transfer::Link && sources.len() == 1).then(|| Word::literal("./"));
    let Some(destination) = target_dir.clone().or_else(here).or_else(|| sources.pop()) else {
        return;
    };
    let is_several = sources.len() > 1
        || sources.iter().any(|source| !source.is_exact() && source.known().is_some());
    let is_into_dir = !options.has("-T --no-target-directory")
        && (target_dir.is_some() || is_several || invocation.is_dir(&destination));

    for source in &sources {
        let is_tree = transfer != Transfer::Link
            && (transfer == Transfer::Move || options.has("-r -R -a --recursive --archive"))
            && invocation.is_dir(source);
        let mut tags = Vec::from_iter(is_tree.then_some(FileTag::Tree));
        // Without disk access, renaming a directory looks the same as moving it into another
        // directory.
        let is_renamed_tree = is_tree
            && !invocation.shell.paths.has_disk()
            && !destination.text().ends_with(['/', '.'])
            && !is_several;
        let target = if is_into_dir && !is_renamed_tree {
            destination.join(&source.file_name())
        } else {
            destination.clone()
        };
        let content = invocation
            .written_content(source)
            .or_else(|| (source.text() == "/dev/null").then(|| "".into()))
            .filter(|_| transfer != Transfer::Link);
        match transfer {
            Transfer::Copy => {
                invocation.record_access(Access::Read, [source], &tags);
                let copy = target.text();
                invocation.files_read.retain(|read| !read.is_as_private_as(&copy));
            }
            Transfer::Move => {
                tags.push(FileTag::Moved);
                invocation.record_access(Access::Delete, [source], &tags);
            }
            Transfer::Link => {}
        }
        let origin = invocation
            .effect_on(Access::Read, source)
            .filter(|_| transfer != Transfer::Link && !is_tree);
        if let Some(mut file) = invocation.effect_on(Access::Write, &target) {
            file.tags.extend(tags);
            file.copy_of = origin.map(|origin| origin.path.resolved);
            invocation.shell.add_file(with_content(file, content.as_deref(), false));
        }
    }
}

pub(super) fn tar(invocation: &mut Invocation) {
    // The first argument is a cluster of options even without its dash.
    let mut arguments = invocation.arguments.to_vec();
    if let Some(first) = arguments.first_mut().filter(|first| !first.text().starts_with('-')) {
        *first = Word::literal(&format!("-{}", first.text()));
    }
    let options = Options::parse(&arguments, "-f --file -C --directory --exclude -T -X");
    let archive = options.value("-f --file");
    if options.has("-c --create -r -u") {
        invocation.write(&archive);
        let access = if options.has("--remove-files") { Access::Delete } else { Access::Read };
        invocation.in_dir(options.value("-C --directory").as_ref(), |invocation| {
            invocation.record_access(access, &options.operands, &[FileTag::Tree])
        });
    } else {
        invocation.read(&archive);
        if options.has("-x --extract") && !options.has("-O --to-stdout") {
            unpack(invocation, options.value("-C --directory").as_ref());
        }
    }
}

pub(super) fn unzip(invocation: &mut Invocation) {
    let options = invocation.options("-d -x");
    invocation.read(options.operands.first());
    if !options.has("-l -p -t -v") {
        unpack(invocation, options.value("-d").as_ref());
    }
}

fn unpack(invocation: &mut Invocation, directory: Option<&Word>) {
    invocation.record_access(Access::Write, directory, &[FileTag::Metadata]);
    invocation.unknown_files(Access::Write);
}
