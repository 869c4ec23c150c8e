//! Matches names only at the start of a word. For example, `test` matches in `skip_test`, but not
//! in `latest`.

/// Returns the rest of `line` from each position where a word or a symbol starts.
pub(crate) fn starts(line: &str) -> impl Iterator<Item = &str> {
    let earlier = std::iter::once(' ').chain(line.chars());
    line.char_indices().zip(earlier).filter_map(|((index, letter), previous)| {
        let is_inside_word = (previous.is_lowercase() && letter.is_lowercase())
            || (previous.is_uppercase() && letter.is_uppercase());
        line.get(index..).filter(|_| !is_inside_word && !letter.is_whitespace())
    })
}

/// ASCII words that are searched for together. One `str::contains` for each would take most of the fuel.
pub(crate) struct Keywords {
    words: &'static [&'static str],
    /// For each byte, the set of words that start with it.
    starts: [u32; 128],
}

impl Keywords {
    #[expect(clippy::indexing_slicing, reason = "this runs at compile time")]
    pub(crate) const fn new(words: &'static [&'static str]) -> Self {
        let (mut starts, mut index) = ([0; 128], 0);
        while index < words.len() {
            starts[words[index].as_bytes()[0] as usize] |= 1 << index;
            index += 1;
        }
        Self { words, starts }
    }

    pub(crate) fn are_in(&self, line: &str) -> bool {
        (0..line.len()).any(|offset| self.start(line.as_bytes().get(offset..).unwrap_or_default()))
    }

    pub(crate) fn are_mentioned_in(&self, line: &str) -> bool {
        self.are_in(line) && starts(line).any(|rest| self.start(rest.as_bytes()))
    }

    pub(crate) fn start(&self, text: &[u8]) -> bool {
        let first = text.first().and_then(|&byte| self.starts.get(usize::from(byte)));
        let mut candidates = first.copied().unwrap_or(0);
        while let Some(word) = self.words.get(candidates.trailing_zeros() as usize) {
            if text.get(1) == word.as_bytes().get(1) && text.starts_with(word.as_bytes()) {
                return true;
            }
            candidates &= candidates - 1;
        }
        false
    }
}
