//! Programs that fetch from, or send to, another machine.

use super::files::{Transfer, copy};
use crate::event::{Access, CommandTag, FileTag};
use crate::facts::shell::invocation::Invocation;
use crate::facts::shell::names::list_contains;
use crate::facts::shell::options::Options;
use crate::facts::shell::word::Word;

const CURL_BODIES: &str = "-d --data --data-binary --data-raw --data-ascii --data-urlencode --json -F --form --form-string -T --upload-file";

pub(super) fn curl(invocation: &mut Invocation) {
    let options = invocation.parse();
    let urls = [options.operands.clone(), options.values("--url")].concat();
    let bodies = options.values(CURL_BODIES);
    let only_reads = is_graphql_query(&urls, &bodies);
    let has_body = options.has(CURL_BODIES) && !options.has("-G --get") && !only_reads;
    let method = options.value("-X --request").filter(|_| !only_reads);
    request(invocation, &urls, method.as_ref(), has_body);
    invocation.log_in_with(&options.values("-H --header -u --user --oauth2-bearer -b --cookie"));

    let attached = |body: &Word| {
        body.strip_prefix("@").or_else(|| body.split_assignment()?.1.strip_prefix("@"))
    };
    let uploads = bodies.iter().filter_map(attached).chain(options.values("-T --upload-file"));
    invocation.read(&uploads.collect::<Vec<_>>());
    invocation.write(&options.values("-c --cookie-jar -D"));
    let mut outputs = options.values("-o --output");
    if options.has("-O --remote-name") {
        outputs.extend(urls.iter().map(Word::file_name));
    }
    invocation.write(&outputs);
    invocation.save_download(&outputs);
}

/// GraphQL sends even a query with `POST`.
fn is_graphql_query(urls: &[Word], bodies: &[Word]) -> bool {
    let ([url], [body]) = (urls, bodies) else { return false };
    let is_query = |text: String| text.contains("\"query\"") && !text.contains("mutation");
    url.text().ends_with("/graphql") && body.known().is_some_and(is_query)
}

pub(super) fn wget(invocation: &mut Invocation) {
    let options = invocation.parse();
    let has_body = options.has("--post-data --post-file --body-data --body-file");
    request(invocation, &options.operands, options.value("--method").as_ref(), has_body);
    invocation.log_in_with(&options.values("--header --user --password"));
    invocation.read(&options.values("--post-file --body-file"));
    if let Some(file) = options.value("-O --output-document") {
        invocation.write([&file]);
        invocation.save_download(&[file]);
    } else {
        invocation.unknown_files(Access::Write);
        invocation.save_download(&options.operands.iter().map(Word::file_name).collect::<Vec<_>>());
    }
}

pub(super) fn httpie(invocation: &mut Invocation) {
    let options = invocation.parse();
    let is_method = |word: &&Word| word.text().chars().all(|letter| letter.is_ascii_uppercase());
    let method = options.operands.first().filter(is_method);
    let Some((url, items)) = options.operands_from(method.is_some().into()).split_first() else {
        return;
    };
    let (headers, fields): (Vec<_>, Vec<_>) =
        items.iter().cloned().partition(|item| !item.text().contains(['=', '@']));
    let has_body = fields.iter().any(|item| !item.text().contains("=="));
    let url = if url.text().starts_with(':') { Word::literal("localhost") } else { url.clone() };
    request(invocation, &[url], method, has_body);
    invocation.log_in_with(&[headers, options.values("-a --auth")].concat());
}

fn request(invocation: &mut Invocation, urls: &[Word], method: Option<&Word>, has_body: bool) {
    let method = method.map(|method| method.text().to_ascii_uppercase());
    let is_safe = method.as_ref().is_none_or(|method| list_contains("GET HEAD OPTIONS", method));
    for url in urls {
        invocation.connect(Some(url), has_body || !is_safe);
    }
    let deletes = method.is_some_and(|method| method == "DELETE");
    invocation.tag_if(deletes && invocation.tags.contains(&CommandTag::Sends), CommandTag::Deletes);
    invocation.print_download();
}

/// Analyzes a comment or a similar post. Each of `files` is a path, or a field such as `body=@path`.
pub(super) fn post(invocation: &mut Invocation, files: &[Word]) {
    let path = |word: &Word| match word.split_assignment() {
        Some((_, value)) => value.strip_prefix("@"),
        None => Some(word.clone()),
    };
    invocation.read(&files.iter().filter_map(path).collect::<Vec<_>>());
    invocation.post();
}

pub(super) fn rsync(invocation: &mut Invocation) {
    let options = invocation.parse();
    if invocation.is_dry_run() {
        return;
    }
    if options.has("--delete --del --delete-before --delete-during --delete-after") {
        let destination = options.operands.last();
        invocation.tag_if(destination.is_some_and(is_remote), CommandTag::Deletes);
        let local = destination.filter(|path| !is_remote(path));
        invocation.record_access(Access::Delete, local, &[FileTag::Tree]);
    }
    if options.has("--remove-source-files") {
        let sources = options.operands.iter().rev().skip(1).filter(|path| !is_remote(path));
        invocation.record_access(Access::Delete, sources, &[FileTag::Tree]);
    }
    transfer(invocation);
}

/// Analyzes a cloud client's copy command, whose last two operands are its source and destination.
pub(super) fn upload(invocation: &mut Invocation) {
    if let [.., source, destination] = &invocation.parse().operands[..]
        && is_remote(destination)
    {
        invocation.connect(Some(destination), true);
        invocation.read(Some(source).filter(|source| !is_remote(source)));
        let removes = |word: &Word| word.text().starts_with("--delete");
        invocation.tag_if(invocation.arguments.iter().any(removes), CommandTag::Deletes);
    }
}

fn is_remote(path: &Word) -> bool {
    path.text().split('/').next().is_some_and(|start| start.contains(':'))
}

/// Analyzes a copy whose source or destination can be on another machine.
pub(super) fn transfer(invocation: &mut Invocation) {
    let options = invocation.parse();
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
