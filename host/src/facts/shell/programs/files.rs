//! Coreutils and their kin: programs that read, copy, move, pack and delete files.

use super::Table;
use crate::event::{Access, FileTag};
use crate::facts::shell::Stream;
use crate::facts::shell::options::Options;
use crate::facts::shell::run::Run;
use crate::facts::shell::walk::written;
use crate::facts::shell::word::Word;

pub(super) const PROGRAMS: Table = &[
    ("cat", cat),
    ("head tail", |run| filter(run, "-n -c --lines --bytes -s")),
    ("sort", |run| {
        run.write(&run.options("-o --output -k -t -S -T").value("-o --output"));
        filter(run, "-o --output -k -t -S -T");
    }),
    ("uniq xxd", |run| {
        let options = run.options("-f -s -w -c? -l -g");
        run.read(options.operands.first());
        run.write(
            options.operands.get(1).filter(|_| {
                options.operands.len() == 2 && options.operand(0).parse::<u32>().is_err()
            }),
        );
    }),
    (
        "bat cksum comm expand hexdump less md5sum more nl nm objdump readelf rev sha1sum sha256sum sha512sum shasum \
         strings tac wc zcat",
        |run| run.read(&run.options("").operands),
    ),
    ("base32 base64 column cut fmt fold join od paste", |run| {
        run.read(&run.options("-d? -f -w -j -N").operands)
    }),
    ("ls", list),
    ("du file stat tree", |run| {
        run.touch(Access::Read, &run.options("-L -I -d --max-depth").operands, &[FileTag::Metadata])
    }),
    ("tee", tee),
    ("rm unlink shred trash trash-put rimraf del-cli", remove),
    ("rmdir", |run| run.touch(Access::Delete, &run.options("").operands, &[FileTag::Metadata])),
    ("mkdir", |run| {
        run.touch(
            Access::Write,
            &run.options("-m --mode").operands,
            &[FileTag::Metadata, FileTag::Tree],
        )
    }),
    ("touch mkfifo", |run| {
        run.touch(
            Access::Write,
            &run.options("-d -r -t --date --reference").operands,
            &[FileTag::Metadata],
        )
    }),
    ("chmod chown chgrp chattr", |run| {
        // A mode such as `-x` reads as an option, and then every operand is a file.
        let options = run.options("");
        run.touch(
            Access::Write,
            options.operands_from(usize::from(!options.has("-x -w -r -i --reference"))),
            &[FileTag::Metadata, FileTag::Exists],
        );
    }),
    ("truncate", |run| {
        let options = run.options("-s --size -r --reference");
        let content =
            options.value("-s --size").is_some_and(|size| size.text() == "0").then_some("");
        options.operands.iter().for_each(|file| put(run, file, content, false));
    }),
    ("cp", |run| copy(run, &run.options("-t --target-directory -S"), Transfer::Copy)),
    ("install", |run| match run.options("-t -m -o -g -S") {
        options if options.has("-d") => {
            run.touch(Access::Write, &options.operands, &[FileTag::Metadata])
        }
        options => copy(run, &options, Transfer::Copy),
    }),
    ("mv", |run| copy(run, &run.options("-t --target-directory -S"), Transfer::Move)),
    ("ln", |run| copy(run, &run.options("-t --target-directory -S"), Transfer::Link)),
    ("rename", |run| run.rewrite(run.options("").operands_from(1))),
    ("dd", |run| {
        let operand = |name| run.arguments.iter().find_map(|word| word.strip_prefix(name));
        let (input, output) = (operand("if="), operand("of="));
        run.read(&input);
        run.write(&output);
    }),
    ("mkfs mkfs.ext4 mkfs.xfs mkfs.vfat mkswap wipefs", |run| {
        run.write(run.options("").operands.last())
    }),
    ("tar", tar),
    ("zip", |run| {
        let options = run.options("-x -i");
        run.write(options.operands.first());
        run.touch(
            if options.has("-m") { Access::Delete } else { Access::Read },
            options.operands_from(1),
            &[FileTag::Tree],
        );
    }),
    ("unzip", |run| {
        let options = run.options("-d -x");
        run.read(options.operands.first());
        if !options.has("-l -p -t -v") {
            unpack(run, options.value("-d").as_ref());
        }
    }),
    ("gzip gunzip bzip2 bunzip2 xz unxz zstd", |run| {
        let options = run.options("-S");
        if options.has("-c --stdout -k --keep -l -t") {
            run.read(&options.operands)
        } else {
            run.rewrite(&options.operands)
        }
    }),
];

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Transfer {
    Copy,
    Move,
    Link,
}

fn cat(run: &mut Run) {
    let options = run.options("");
    run.read(&options.operands);
    run.stdout = match &options.operands[..] {
        _ if options.has("-n -b -A -v -e -t") => Stream::Unknown,
        [] => run.stdin.clone(),
        [file] if file.text() == "-" => run.stdin.clone(),
        [file] if file.text() == "/dev/null" => Stream::Text("".into()),
        [file] => run.content_of(file).map_or(Stream::Unknown, Stream::Text),
        _ => Stream::Unknown,
    };
}

/// It passes on some of its lines, so names that go in cover those that come out.
pub(super) fn filter(run: &mut Run, valued: &str) {
    let options = run.options(valued);
    run.read(&options.operands);
    if options.operands.is_empty() && matches!(run.stdin, Stream::Names(_)) {
        run.stdout = run.stdin.clone();
    }
}

fn list(run: &mut Run) {
    let options = run.options("-I -w");
    run.touch(Access::Read, &options.operands, &[FileTag::Metadata]);
    if !options.operands.is_empty()
        && !options.has("-l -R")
        && !options.operands.iter().any(|operand| run.is_folder(operand))
    {
        run.stdout = Stream::Names(options.operands.into());
    }
}

fn tee(run: &mut Run) {
    let options = run.options("");
    options
        .operands
        .iter()
        .for_each(|file| put(run, file, run.stdin.text(), options.has("-a --append")));
    run.stdout = run.stdin.clone();
}

fn put(run: &mut Run, file: &Word, content: Option<&str>, appends: bool) {
    if let Some(file) = run.file(Access::Write, file) {
        run.shell.add(written(file, content, appends));
    }
}

fn remove(run: &mut Run) {
    let options = run.options("-n? -s?");
    let is_recursive =
        options.has("-r -R --recursive") || !["rm", "unlink", "shred"].contains(&run.program);
    run.touch(Access::Delete, &options.operands, if is_recursive { &[FileTag::Tree] } else { &[] });
}

pub(super) fn copy(run: &mut Run, options: &Options, transfer: Transfer) {
    let mut sources = options.operands.clone();
    let stated_folder = options.value("-t --target-directory");
    let here = || (transfer == Transfer::Link && sources.len() == 1).then(|| Word::literal("./"));
    let Some(destination) = stated_folder.clone().or_else(here).or_else(|| sources.pop()) else {
        return;
    };
    let is_several = sources.len() > 1
        || sources.iter().any(|source| !source.is_exact() && source.known().is_some());
    let is_into_folder = !options.has("-T --no-target-directory")
        && (stated_folder.is_some() || is_several || run.is_folder(&destination));

    for source in &sources {
        let is_tree = transfer != Transfer::Link
            && (transfer == Transfer::Move || options.has("-r -R -a --recursive --archive"))
            && run.is_folder(source);
        let mut tags = Vec::from_iter(is_tree.then_some(FileTag::Tree));
        // Without the disk, a folder that is given a new name looks like one that is put inside another.
        let is_renamed_tree = is_tree
            && !run.shell.scene.has_disk()
            && !destination.text().ends_with(['/', '.'])
            && !is_several;
        let target = if is_into_folder && !is_renamed_tree {
            destination.join(&source.file_name())
        } else {
            destination.clone()
        };
        let content = run
            .content_of(source)
            .or_else(|| (source.text() == "/dev/null").then(|| "".into()))
            .filter(|_| transfer != Transfer::Link);
        match transfer {
            Transfer::Copy => run.touch(Access::Read, [source], &tags),
            Transfer::Move => {
                tags.push(FileTag::Moved);
                run.touch(Access::Delete, [source], &tags);
            }
            Transfer::Link => {}
        }
        let origin =
            run.file(Access::Read, source).filter(|_| transfer != Transfer::Link && !is_tree);
        if let Some(mut file) = run.file(Access::Write, &target) {
            file.tags.extend(tags);
            file.copy_of = origin.map(|origin| origin.path.resolved);
            run.shell.add(written(file, content.as_deref(), false));
        }
    }
}

fn tar(run: &mut Run) {
    // The first argument is a cluster of options even without its dash.
    let mut arguments = run.arguments.to_vec();
    if let Some(first) = arguments.first_mut().filter(|first| !first.text().starts_with('-')) {
        *first = Word::literal(&format!("-{}", first.text()));
    }
    let options = Options::parse(&arguments, "-f --file -C --directory --exclude -T -X");
    let archive = options.value("-f --file");
    if options.has("-c --create -r -u") {
        run.write(&archive);
        let access = if options.has("--remove-files") { Access::Delete } else { Access::Read };
        run.within(options.value("-C --directory").as_ref(), |run| {
            run.touch(access, &options.operands, &[FileTag::Tree])
        });
    } else {
        run.read(&archive);
        if options.has("-x --extract") && !options.has("-O --to-stdout") {
            unpack(run, options.value("-C --directory").as_ref());
        }
    }
}

fn unpack(run: &mut Run, folder: Option<&Word>) {
    run.touch(Access::Write, folder, &[FileTag::Metadata]);
    run.unknown_files(Access::Write);
}
