//! Finds the test modules, test functions and documentation examples in Rust source code.

use std::ops::Range;

use proc_macro2::{Delimiter, Group, TokenStream, TokenTree};

use super::parts::{PartKind, Parts};

const MAX_DEPTH: usize = 32;
const TEST_ATTRIBUTES: &[&str] = &["test", "rstest", "test_case", "quickcheck", "proptest"];

/// Text that is not valid Rust has no parts.
pub(super) fn split(text: &str) -> Parts {
    let mut splitter = Splitter { text, parts: Parts::default() };
    splitter.parts.set_end("", text.len());
    if let Ok(tokens) = text.parse() {
        splitter.add_items(tokens, "", 0, true);
    }
    // The library keeps every text that it has parsed until this is called.
    proc_macro2::extra::invalidate_current_thread_spans();
    splitter.parts
}

struct Splitter<'a> {
    text: &'a str,
    parts: Parts,
}

/// An item, or a run of inner attributes. A documentation comment counts as an attribute.
#[derive(Default)]
struct Item {
    range: Range<usize>,
    attributes: Vec<Group>,
    /// The tokens between the attributes and the body, apart from groups.
    words: Vec<String>,
    body: Option<Group>,
}

impl Splitter<'_> {
    fn add_items(&mut self, tokens: TokenStream, scope: &str, depth: usize, is_module: bool) {
        for item in items(tokens) {
            let (name, kind) = (item.name(), item.kind());
            // A test-only method has to stay with its type.
            if is_module && !name.is_empty() {
                self.parts.add(scope, name.clone(), kind, item.range.clone());
            }
            if kind != PartKind::Source {
                continue;
            }
            self.add_examples(&item, scope, &name);
            let has_word = |words: &[&str]| item.words.iter().any(|word| words.contains(&&**word));
            if let Some(body) = item.body.as_ref().filter(|_| depth < MAX_DEPTH)
                && has_word(&["mod", "impl", "trait"])
                && !has_word(&["fn"])
            {
                let inner = format!("{scope}/{name}");
                self.parts.set_end(&inner, body.span_close().byte_range().start);
                self.add_items(body.stream(), &inner, depth + 1, has_word(&["mod"]));
            }
        }
    }

    /// Adds the lines from the first code fence to the last, so that other prose does not count.
    fn add_examples(&mut self, item: &Item, scope: &str, name: &str) {
        let ranges = item.attributes.iter().map(|attribute| attribute.span().byte_range());
        let is_fence = |range: &Range<usize>| {
            self.text
                .get(range.clone())
                .is_some_and(|text| text.starts_with('/') && text.contains("```"))
        };
        let fences: Vec<_> = ranges.filter(is_fence).collect();
        let (kind, range) = match fences.first().zip(fences.last()) {
            Some((first, last)) => {
                let line_break = self.text.get(last.end..).and_then(|rest| rest.find('\n'));
                (PartKind::Example, first.start..last.end + line_break.map_or(0, |index| index + 1))
            }
            None => (PartKind::Source, item.range.start..item.range.start),
        };
        self.parts.add(scope, format!("examples of {name}"), kind, range);
    }
}

fn items(tokens: TokenStream) -> Vec<Item> {
    let (mut items, mut item, mut tokens) =
        (Vec::new(), None::<Item>, tokens.into_iter().peekable());
    let is_punct = |token: &TokenTree, wanted| matches!(token, TokenTree::Punct(punct) if punct.as_char() == wanted);
    let mut was_inner = false;
    while let Some(token) = tokens.next() {
        let starts_attribute = is_punct(&token, '#');
        let is_inner = starts_attribute && tokens.next_if(|next| is_punct(next, '!')).is_some();
        items.extend(item.take_if(|_| was_inner && !is_inner));
        was_inner = is_inner;

        let range = token.span().byte_range();
        let current = item.get_or_insert_with(|| Item { range: range.clone(), ..Item::default() });
        current.range.end = range.end;
        match token {
            _ if starts_attribute => {
                if let Some(TokenTree::Group(attribute)) = tokens.next() {
                    current.range.end = attribute.span().byte_range().end;
                    current.attributes.push(attribute);
                }
            }
            _ if is_punct(&token, ';') => items.extend(item.take()),
            TokenTree::Group(group) if group.delimiter() == Delimiter::Brace => {
                if current.word_after("use").is_some() {
                    current.words.push(group.to_string());
                }
                current.body = Some(group);
                let is_statement = current.words.iter().any(|word| word == "use" || word == "=");
                if !is_statement || current.word_after("fn").is_some() {
                    items.extend(item.take());
                }
            }
            TokenTree::Group(_) => {}
            word => current.words.push(word.to_string()),
        }
    }
    items.extend(item);
    items
}

impl Item {
    fn word_after(&self, keyword: &str) -> Option<&str> {
        let word = self.words.iter().skip_while(|word| *word != keyword).nth(1)?;
        word.starts_with(|letter: char| letter.is_alphabetic() || letter == '_').then_some(word)
    }

    fn name(&self) -> String {
        let by_keyword = |keyword: &str| Some(format!("{keyword} {}", self.word_after(keyword)?));
        let mut keywords = ["fn", "mod", "const", "static"].into_iter();
        keywords.find_map(by_keyword).unwrap_or_else(|| self.words.join(" "))
    }

    fn kind(&self) -> PartKind {
        let has = |matches: fn(&str) -> bool| {
            let mut texts = self.attributes.iter().map(|attribute| attribute.stream().to_string());
            !self.words.is_empty() && texts.any(|text| matches(&text.replace(' ', "")))
        };
        if has(is_test_attribute) || (has(is_test_condition) && self.word_after("mod").is_some()) {
            PartKind::Test
        } else if has(is_test_condition) {
            PartKind::Helper
        } else {
            PartKind::Source
        }
    }
}

fn is_test_attribute(attribute: &str) -> bool {
    let name = attribute.split('(').next().and_then(|path| path.rsplit("::").next());
    name.is_some_and(|name| TEST_ATTRIBUTES.contains(&name))
}

fn is_test_condition(attribute: &str) -> bool {
    let conditions = attribute.strip_prefix("cfg(all(").and_then(|rest| rest.strip_suffix("))"));
    attribute == "cfg(test)"
        || conditions.is_some_and(|list| list.split(',').any(|condition| condition == "test"))
}
