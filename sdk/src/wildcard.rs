/// The characters that have a special meaning in a pattern for [`matches_wildcard`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Wildcards {
    /// `*` matches any text. Every other character matches itself.
    Star,
    /// `*` matches any text, `?` one character, `[a-z]` one of a class, and `{a,b}` either text.
    Glob,
}

/// Returns whether a pattern matches the whole of a word, such as a tool name or an argument.
///
/// A word is not always a path, so `*` also matches slashes. Use [`Globs`](crate::Globs) for paths.
///
/// ```
/// use fusebox_sdk::{Wildcards, matches_wildcard};
///
/// assert!(matches_wildcard("release/*", "release/1.0/rc", Wildcards::Star));
/// assert!(matches_wildcard("{main,master}", "main", Wildcards::Glob));
/// assert!(!matches_wildcard("{main,master}", "main", Wildcards::Star));
/// ```
pub fn matches_wildcard(pattern: &str, word: &str, wildcards: Wildcards) -> bool {
    // The matcher stops `*` at a slash, so a control character replaces slashes on both sides.
    let hide_slashes = |text: &str| text.replace('/', "\u{1}");
    let glob = match wildcards {
        Wildcards::Star if pattern.contains('*') => escape_all_but_stars(&hide_slashes(pattern)),
        Wildcards::Glob if pattern.contains(['*', '?', '[', '{']) => hide_slashes(pattern),
        Wildcards::Star | Wildcards::Glob => return pattern == word,
    };
    fast_glob::glob_match(glob, hide_slashes(word))
}

fn escape_all_but_stars(pattern: &str) -> String {
    let escape = |character| ["\\?[]{},!".contains(character).then_some('\\'), Some(character)];
    pattern.chars().flat_map(escape).flatten().collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_glob_syntax_gives_other_characters_a_meaning() {
        for (pattern, word, as_star, as_glob) in [
            ("a*c*e", "a/b/c/d/e", true, true),
            ("**c", "a/b/c", true, true),
            ("a**", "a", true, true),
            ("a*a", "a", false, false),
            ("a?*", "abc", false, true),
            ("a?*", "a?c", true, true),
            ("[ab]*", "[ab]c", true, false),
            ("{a,b}*", "bc", false, true),
            ("{a,b}*", "{a,b}c", true, false),
            ("!a*", "b", false, true),
            ("a\\n*", "a\\nb", true, false),
        ] {
            let results = [Wildcards::Star, Wildcards::Glob]
                .map(|wildcards| matches_wildcard(pattern, word, wildcards));
            assert_eq!(results, [as_star, as_glob], "{pattern} on {word}");
        }
    }
}
