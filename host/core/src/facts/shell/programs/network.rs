//! Programs that fetch from, or send to, another machine.

use super::family::Family;
use super::files::{Transfer, copy};
use crate::event::{Access, CommandTag, FileTag};
use crate::facts::shell::invocation::Invocation;
use crate::facts::shell::names::list_contains;
use crate::facts::shell::options::Options;
use crate::facts::shell::stream::Stream;
use crate::facts::shell::word::Word;

pub(super) const PROGRAMS: Family = &[
    ("curl", curl),
    ("wget", |invocation| {
        let options = invocation.options("-O --output-document -o -P -t -T -U --header --post-data --post-file --method --body-data --body-file");
        let sends = options.has("--post-data --post-file --body-data --body-file")
            || is_mutating_method(options.value("--method"));
        options.operands.iter().for_each(|url| invocation.connect(Some(url), sends));
        invocation.read(&options.values("--post-file --body-file"));
        match options.value("-O --output-document") {
            Some(file) => invocation.write([&file]),
            None => invocation.unknown_files(Access::Write),
        }
    }),
    ("http https xh", |invocation| {
        let options = invocation.options("-a --auth -o --output");
        let method = options
            .operands
            .first()
            .filter(|word| word.text().chars().all(|character| character.is_ascii_uppercase()))
            .cloned();
        let (url, items) = (
            options.operands.get(usize::from(method.is_some())),
            options.operands_from(usize::from(method.is_some()) + 1),
        );
        let has_body = items
            .iter()
            .map(Word::text)
            .any(|item| item.contains(['=', '@']) && !item.contains("=="));
        let local =
            url.filter(|url| url.text().starts_with(':')).map(|_| Word::literal("localhost"));
        invocation.connect(local.as_ref().or(url), has_body || is_mutating_method(method));
    }),
    ("scp", |invocation| transfer(invocation, &invocation.options("-P -i -o -F -J -l -c"))),
    ("rsync", |invocation| {
        let options = invocation
            .options("-e --rsh --exclude --include --exclude-from --files-from -f --filter");
        if invocation.is_dry_run() {
            return;
        }
        let destination = options.operands.last().filter(|path| !is_remote(path));
        if options.has("--delete --del --delete-before --delete-during --delete-after") {
            invocation.record_access(Access::Delete, destination, &[FileTag::Tree]);
        }
        if options.has("--remove-source-files") {
            invocation.record_access(
                Access::Delete,
                options.operands.iter().rev().skip(1).filter(|path| !is_remote(path)),
                &[FileTag::Tree],
            );
        }
        transfer(invocation, &options);
    }),
    ("ssh", |invocation| {
        // The remote command is not analyzed, so it counts as a change unless it is known to only
        // read.
        let options = invocation.leading_options("-b -c -D -E -e -F -i -J -L -l -m -o -p -R -S -W");
        let only_reads =
            list_contains(
                "cat ls tail head uptime hostname whoami df ps echo true",
                &options.operand(1),
            ) && !options.operands.iter().any(|word| word.text().contains(['>', ';', '|', '&']));
        invocation.connect(
            options.operands.first(),
            !options.operands_from(1).is_empty() && !only_reads
                || !matches!(invocation.stdin, Stream::Unknown),
        );
    }),
    ("nc ncat netcat telnet sftp ftp", |invocation| {
        let options = invocation.options("-w -p -s -q -i -P -b");
        if !options.has("-l") {
            invocation.connect(options.operands.first(), !options.has("-z"));
        }
    }),
    ("mail mailx sendmail mutt", |invocation| invocation.connect(None, true)),
    ("ping dig host nslookup traceroute", |invocation| {
        invocation.connect(invocation.options("-c -W -w -t").operands.first(), false)
    }),
];

const CURL_BODIES: &str = "-d --data --data-binary --data-raw --data-ascii --data-urlencode --json -F --form --form-string -T --upload-file";

fn curl(invocation: &mut Invocation) {
    let value_options = "-X --request -o --output -H --header -u --user -A --user-agent -e -b --cookie -c --cookie-jar -m --max-time \
                  --connect-timeout -w --write-out -x --proxy --retry --retry-delay -K -r -D -C -E --cacert --cert --key --url --resolve --unix-socket \
        --connect-to --interface --limit-rate --max-filesize --max-redirs --noproxy --oauth2-bearer --output-dir --retry-max-time";
    let options = invocation.options(&format!("{value_options} {CURL_BODIES}"));
    let sends = (options.has(CURL_BODIES) && !options.has("-G --get"))
        || is_mutating_method(options.value("-X --request"));
    let urls = [options.operands.clone(), options.values("--url")].concat();
    for url in &urls {
        invocation.connect(Some(url), sends);
    }
    invocation.tag_if(
        sends
            && urls.iter().any(|url| {
                ["api.stripe.com", "paypal.com"].iter().any(|host| url.text().contains(host))
            }),
        CommandTag::Spends,
    );

    let attached = |body: &Word| {
        body.strip_prefix("@").or_else(|| body.split_assignment()?.1.strip_prefix("@"))
    };
    invocation.read(
        &options
            .values(CURL_BODIES)
            .iter()
            .filter_map(attached)
            .chain(options.values("-T --upload-file"))
            .collect::<Vec<_>>(),
    );
    invocation.write(&options.values("-o --output -c --cookie-jar -D"));
    if options.has("-O --remote-name") {
        invocation.write(&urls.iter().map(Word::file_name).collect::<Vec<_>>());
    }
}

/// Returns whether an HTTP method can change something.
pub(super) fn is_mutating_method(method: Option<Word>) -> bool {
    method.is_some_and(|method| {
        !list_contains("GET HEAD OPTIONS", &method.text().to_ascii_uppercase())
    })
}

pub(super) fn is_remote(path: &Word) -> bool {
    path.text().split('/').next().is_some_and(|start| start.contains(':'))
}

/// Analyzes a copy whose source or destination can be on another machine.
fn transfer(invocation: &mut Invocation, options: &Options) {
    let Some((destination, sources)) = options.operands.split_last() else { return };
    let (remote, local): (Vec<_>, Vec<_>) = sources.iter().partition(|source| is_remote(source));
    for source in &remote {
        invocation.connect(Some(source), false);
    }
    if is_remote(destination) {
        invocation.connect(Some(destination), true);
        invocation.read(local);
    } else if remote.is_empty() && !sources.iter().any(|source| source.text().ends_with('/')) {
        let mut plain = Options::parse(&[Word::literal("-r")], "");
        plain.operands.clone_from(&options.operands);
        copy(invocation, &plain, Transfer::Copy);
    } else {
        invocation.read(local);
        let is_dir = invocation.is_dir(destination);
        invocation.record_access(
            Access::Write,
            [destination],
            if is_dir { &[FileTag::Metadata] } else { &[] },
        );
        invocation.unknown_files(Access::Write);
    }
}
