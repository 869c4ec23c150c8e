//! One word of a command. Any part of it can be a wildcard or unknown.

const WILDCARDS: [char; 3] = ['*', '?', '['];
const SPECIAL: &str = "\\*?[]{},~ \t\n!";
/// These private-use characters enclose the source text of an unknown part.
const UNKNOWN_START: char = '\u{e000}';
const UNKNOWN_END: char = '\u{e001}';
/// The limits on the words that braces expand to, and on the size of a word with braces.
const MAX_ALTERNATIVES: usize = 1000;
const MAX_BRACED_BYTES: usize = 16 << 10;
/// Past this many placeholders in one word, an unknown part replaces each of them.
const MAX_PLACEHOLDERS: usize = 256;

/// A word is stored as a glob pattern, with a backslash before each quoted special character.
#[derive(Clone, Debug, Default, PartialEq)]
pub(super) struct Word(String);

/// How the shell treats one character of a word.
#[derive(Clone, Copy, PartialEq)]
enum Role {
    Active,
    Quoted,
    Unknown,
}

impl Word {
    pub(super) fn literal(text: &str) -> Self {
        let mut pattern = String::with_capacity(text.len());
        for character in text.chars() {
            if SPECIAL.contains(character) || character == UNKNOWN_START || character == UNKNOWN_END
            {
                pattern.push('\\');
            }
            pattern.push(character);
        }
        Self(pattern)
    }

    /// Creates a word from unquoted text, in which a backslash quotes the next character.
    pub(super) fn unquoted(text: &str) -> Self {
        if is_plain(text) {
            return Self(text.to_owned());
        }
        let text = text.replace("\\\n", "").replace([UNKNOWN_START, UNKNOWN_END], "?");
        let ends_in_escape =
            text.chars().rev().take_while(|&character| character == '\\').count() % 2 == 1;
        Self(if ends_in_escape { text + "\\" } else { text })
    }

    /// Creates a word from double-quoted text, in which a backslash quotes only a few characters.
    pub(super) fn double_quoted(text: &str) -> Self {
        let (mut plain, mut characters) =
            (String::with_capacity(text.len()), text.chars().peekable());
        while let Some(character) = characters.next() {
            match characters.next_if(|&next| character == '\\' && "$`\"\\\n".contains(next)) {
                Some('\n') => {}
                quoted => plain.push(quoted.unwrap_or(character)),
            }
        }
        Self::literal(&plain)
    }

    pub(super) fn unknown(shown: &str) -> Self {
        Self(format!("{UNKNOWN_START}{}{UNKNOWN_END}", Self::literal(shown).0))
    }

    pub(super) fn push(&mut self, more: &Self) {
        self.0.push_str(&more.0);
    }

    pub(super) fn size(&self) -> usize {
        self.0.len()
    }

    pub(super) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Returns the text that the program receives. An unknown part appears as its source text.
    pub(super) fn text(&self) -> String {
        if is_plain(&self.0) {
            return self.0.clone();
        }
        self.characters().map(|(_, character, _)| character).collect()
    }

    /// Returns the text, unless part of it is unknown.
    pub(super) fn known(&self) -> Option<String> {
        self.characters()
            .map(|(_, character, role)| (role != Role::Unknown).then_some(character))
            .collect()
    }

    /// Returns whether the word has no wildcard and no unknown part.
    pub(super) fn is_exact(&self) -> bool {
        self.characters().all(|(_, character, role)| {
            role == Role::Quoted || (role == Role::Active && !WILDCARDS.contains(&character))
        })
    }

    pub(super) fn is_absolute(&self) -> bool {
        self.0.starts_with(['/', '~'])
    }

    /// Returns the glob pattern, if the word has wildcards and no unknown part.
    pub(super) fn glob(&self) -> Option<&str> {
        (!self.is_exact() && self.known().is_some()).then_some(&self.0)
    }

    /// Returns a path in which `*` replaces each unknown part, or `None` if the start is unknown.
    pub(super) fn as_path(&self) -> Option<String> {
        let mut path = String::new();
        for (_, character, role) in self.characters() {
            match role {
                Role::Unknown if path.is_empty() => return None,
                Role::Unknown if path.ends_with('*') => {}
                Role::Unknown => path.push('*'),
                // A quoted tilde is an ordinary file name.
                Role::Quoted if character == '~' && path.is_empty() => path.push_str("./~"),
                _ => path.push(character),
            }
        }
        Some(path)
    }

    pub(super) fn strip_prefix(&self, prefix: &str) -> Option<Self> {
        let mut characters = self.characters();
        let mut end = 0;
        for wanted in prefix.chars() {
            let (index, character, _) = characters
                .next()
                .filter(|&(_, character, role)| character == wanted && role != Role::Unknown)?;
            end = index + character.len_utf8();
        }
        self.0.get(end..).map(|rest| Self(rest.to_owned()))
    }

    /// Returns the parts before and after the first `=`.
    pub(super) fn split_assignment(&self) -> Option<(String, Self)> {
        let name = self.text().split_once('=')?.0.to_owned();
        self.strip_prefix(&format!("{name}=")).map(|value| (name, value))
    }

    /// Returns the last component of a path.
    pub(super) fn file_name(&self) -> Self {
        let trimmed = Self(self.0.trim_end_matches('/').to_owned());
        let start = trimmed
            .characters()
            .filter(|&(_, character, role)| character == '/' && role != Role::Unknown)
            .last();
        Self(
            trimmed
                .0
                .get(start.map_or(0, |(index, ..)| index + 1)..)
                .unwrap_or_default()
                .to_owned(),
        )
    }

    pub(super) fn join(&self, name: &Self) -> Self {
        Self(format!("{}/{}", self.0, name.0))
    }

    /// Replaces each occurrence of `placeholder` with `value`, if the word is known.
    pub(super) fn substitute(&self, placeholder: &str, value: &Self) -> Self {
        let Some(text) =
            self.known().filter(|text| text.contains(placeholder) && !placeholder.is_empty())
        else {
            return self.clone();
        };
        let pieces: Vec<_> = text.split(placeholder).map(|piece| Self::literal(piece).0).collect();
        let value = if pieces.len() > MAX_PLACEHOLDERS { &Self::unknown("$(…)") } else { value };
        Self(pieces.join(&value.0))
    }

    /// Splits the value of an unquoted variable into words.
    pub(super) fn split(&self) -> Vec<Self> {
        match self.known() {
            Some(text) => text
                .split_whitespace()
                .map(|field| Self::unquoted(&field.replace(['{', '}'], "?").replace('\\', "\\\\")))
                .collect(),
            None => vec![self.clone()],
        }
    }

    pub(super) fn has_braces(&self) -> bool {
        self.0.contains('{')
    }

    /// Expands `{a,b}` and `{1..3}`. Returns `None` if the word or the result is too large.
    pub(super) fn expand_braces(self) -> Option<Vec<Self>> {
        if !self.characters().any(|(_, character, role)| character == '{' && role == Role::Active) {
            return Some(vec![self]);
        }
        let (mut done, mut pending) = (Vec::new(), vec![self]);
        for _ in 0..4 * MAX_ALTERNATIVES {
            let Some(word) = pending.pop() else { return Some(done) };
            if word.size() > MAX_BRACED_BYTES || done.len() + pending.len() >= MAX_ALTERNATIVES {
                break;
            }
            match word.first_braces() {
                Some((start, alternatives, end)) => pending.extend(
                    alternatives.iter().rev().map(|middle| Self(format!("{start}{middle}{end}"))),
                ),
                // Inner braces expand first, which repeats the other alternatives of outer braces.
                None if done.contains(&word) => {}
                None => done.push(word),
            }
        }
        None
    }

    /// Finds the first innermost braces that expand. Returns the text before them, their
    /// alternatives, and the text after them.
    fn first_braces(&self) -> Option<(&str, Vec<String>, &str)> {
        let mut open: Vec<Vec<usize>> = Vec::new();
        for (index, character, _) in self.characters().filter(|&(.., role)| role == Role::Active) {
            match character {
                '{' => open.push(vec![index]),
                ',' => open.last_mut().into_iter().for_each(|marks| marks.push(index)),
                '}' => {
                    let Some(mut marks) = open.pop() else { continue };
                    marks.push(index);
                    let parts: Vec<_> = marks
                        .array_windows()
                        .filter_map(|[from, to]| self.0.get(from + 1..*to))
                        .collect();
                    let alternatives = match parts[..] {
                        [only] => range(only),
                        _ => Some(parts.into_iter().map(str::to_owned).collect()),
                    };
                    if let Some(alternatives) = alternatives {
                        return Some((
                            self.0.get(..*marks.first()?)?,
                            alternatives,
                            self.0.get(index + 1..)?,
                        ));
                    }
                }
                _ => {}
            }
        }
        None
    }

    /// Returns each character with its position in the pattern and its role.
    fn characters(&self) -> impl Iterator<Item = (usize, char, Role)> {
        let mut is_unknown = false;
        let mut characters = self.0.char_indices();
        std::iter::from_fn(move || {
            loop {
                let (index, character, role) = match characters.next()? {
                    (_, marker @ (UNKNOWN_START | UNKNOWN_END)) => {
                        is_unknown = marker == UNKNOWN_START;
                        continue;
                    }
                    (_, '\\') => characters
                        .next()
                        .map(|(index, character)| (index, character, Role::Quoted))?,
                    (index, character) => (index, character, Role::Active),
                };
                return Some((index, character, if is_unknown { Role::Unknown } else { role }));
            }
        })
    }
}

/// Quotes a word that could otherwise be mistaken for several words or details in a command's
/// context.
pub(super) fn quote(word: &str) -> String {
    if word.is_empty() || word.contains([' ', '\'', '`']) {
        format!("'{}'", word.replace('\'', "''"))
    } else {
        word.to_owned()
    }
}

/// Most words have no quoting and no unknown part, so they do not need to be decoded.
fn is_plain(text: &str) -> bool {
    text.bytes().all(|byte| byte.is_ascii() && byte != b'\\')
}

fn range(inside: &str) -> Option<Vec<String>> {
    let (from, to) = inside.split_once("..")?;
    Some(match (from.parse::<u16>(), to.parse::<u16>()) {
        (Ok(first), Ok(last)) if first <= last && last - first < 32 => {
            (first..=last).map(|n| format!("{n:0width$}", width = from.len())).collect()
        }
        _ => vec![Word::unknown(&format!("{{{inside}}}")).0],
    })
}
