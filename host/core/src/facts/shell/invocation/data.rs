//! The flow of data through one program.

use super::Invocation;
use crate::event::{Access, SecretPlace};
use crate::facts::shell::assignments::references;
use crate::facts::shell::flow::SUBSTITUTED_FILE;
use crate::facts::shell::knowledge::Data;
use crate::facts::shell::source::{Source, Sources};
use crate::facts::shell::word::Word;

/// A command that prints a credential is named by this many of its words.
const NAMING_WORDS: usize = 4;

impl Invocation<'_, '_> {
    pub(in crate::facts::shell) fn input_sources(&self) -> Sources {
        let flow = &self.shell.flow;
        let reads_substitution = !flow.words.is_empty()
            && self.arguments.iter().any(|word| word.text() == SUBSTITUTED_FILE);
        flow.input.iter().chain(flow.words.iter().filter(|_| reads_substitution)).cloned().collect()
    }

    pub(in crate::facts::shell) fn stored_sources(&mut self, file: &Word) -> Sources {
        let path = self.effect_on(Access::Read, file).map(|file| file.path.resolved);
        path.and_then(|path| self.shell.flow.stored.get(&path).cloned()).unwrap_or_default()
    }

    pub(in crate::facts::shell) fn is_given(&self, data: Data) -> bool {
        let flow = &self.shell.flow;
        flow.input.iter().chain(&flow.words).any(|source| is_of_kind(source, data))
    }

    pub(in crate::facts::shell) fn print_arguments(&mut self) {
        self.printed.extend(self.shell.flow.words.iter().cloned());
    }

    pub(in crate::facts::shell) fn print_data(&mut self, data: Data) {
        match data {
            _ if self.is_dry_run() => {}
            Data::Credential => {
                let operands = self.parse().operands.into_iter().map(|word| word.text());
                let words = std::iter::once(self.program.to_owned()).chain(operands);
                self.printed.insert(Source::Credential(
                    words.take(NAMING_WORDS).collect::<Vec<_>>().join(" "),
                ));
            }
            Data::Environment => self.printed.extend(self.shell.sources_of_environment()),
            Data::Download => drop(self.printed.insert(Source::Download)),
            Data::All => drop(self.printed.insert(Source::All)),
            Data::Values => {}
        }
    }

    /// Records that the program prints a response, if it comes from another machine.
    pub(in crate::facts::shell) fn print_download(&mut self) {
        self.printed.extend((!self.hosts.is_empty()).then_some(Source::Download));
    }

    /// Records that the program writes its response to files.
    pub(in crate::facts::shell) fn save_download(&mut self, files: &[Word]) {
        for file in files
            .iter()
            .filter(|_| self.printed.contains(&Source::Download))
            .cloned()
            .collect::<Vec<_>>()
        {
            if let Some(file) = self.effect_on(Access::Read, &file) {
                self.shell.store(&file.path.resolved, [Source::Download].into());
            }
        }
    }

    pub(in crate::facts::shell) fn log_in_with(&mut self, arguments: &[Word]) {
        self.login.extend_from_slice(arguments);
    }

    /// Passes on the data that the program has received, after its effects are known.
    pub(in crate::facts::shell) fn finish_flow(&mut self) {
        let (input, mut printed) = (self.input_sources(), std::mem::take(&mut self.printed));
        let read = std::mem::take(&mut self.files_read);
        if self.keeps_input || !self.hosts.is_empty() {
            self.shell.expose_files(&input);
        }
        self.send(input.iter().chain(&read).cloned().collect());
        if self.is_filter {
            let is_kept = |source: &Source| {
                !self.hidden.iter().any(|&data| is_of_kind(source, data))
                    && self.searched.as_ref().is_none_or(|pattern| source.may_match(pattern))
            };
            printed.extend(input.into_iter().chain(read).filter(is_kept));
        } else {
            self.shell.expose_files(&read);
        }
        self.shell.add_to_output(printed);
    }

    /// Records the secrets that reach the program's hosts, in `content` or in its arguments.
    fn send(&mut self, content: Sources) {
        let is_secret_word = |word: &Word| {
            let text = word.text();
            word.known().is_none()
                && (text.contains("$(")
                    || text.contains('`')
                    || references(&text)
                        .any(|name| !self.shell.sources_of_variable(name).is_empty()))
        };
        if self.hosts.is_empty() {
            return;
        }
        let is_only_login = self.arguments.iter().filter(|word| is_secret_word(word)).count()
            <= self.login.iter().filter(|word| is_secret_word(word)).count();
        let body = if self.is_post { SecretPlace::Post } else { SecretPlace::Request };
        let place = if is_only_login { SecretPlace::Login } else { body };
        let words = self.shell.flow.words.iter().map(|source| (source.clone(), place));
        let sent: Vec<_> = content.into_iter().map(|source| (source, body)).chain(words).collect();
        for host in std::mem::take(&mut self.hosts) {
            for (source, place) in sent.iter().cloned() {
                self.shell.reveal(source, place, host.as_deref());
            }
        }
    }
}

fn is_of_kind(source: &Source, data: Data) -> bool {
    match data {
        Data::Credential | Data::Environment => {
            matches!(source, Source::Variable(_) | Source::Credential(_))
        }
        Data::Values => *source != Source::All,
        Data::Download => *source == Source::Download,
        Data::All => *source == Source::All,
    }
}
