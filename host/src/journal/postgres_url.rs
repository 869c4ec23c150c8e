//! Reads the TLS options of libpq that the `postgres` crate does not know.

use std::path::PathBuf;

use percent_encoding::percent_decode_str;

#[derive(Debug, PartialEq)]
pub(super) struct ConnectionString {
    /// The text for the crate. Its `require` already verifies the certificate and the host's name.
    pub(super) text: String,
    /// The file of `sslrootcert`, or `None` to trust the machine's certificates.
    pub(super) root_certificates: Option<PathBuf>,
}

impl ConnectionString {
    /// Accepts a URL, or pairs of the form `key=value`.
    pub(super) fn parse(text: &str) -> Self {
        let (start, options, separator) = match text.split_once('?') {
            Some((start, options)) if start.contains("://") => (format!("{start}?"), options, "&"),
            _ => (String::new(), text, " "),
        };
        let mut root_certificates = None;
        let translate = |option| match str::split_once(option, '=') {
            Some(("sslmode", "verify-full" | "verify-ca")) => Some("sslmode=require"),
            Some(("sslrootcert", path)) => {
                let decoded = percent_decode_str(path).decode_utf8_lossy();
                root_certificates = (path != "system").then(|| decoded.as_ref().into());
                None
            }
            _ => Some(option),
        };
        let options: Vec<_> = options.split(separator).filter_map(translate).collect();
        Self { text: start + &options.join(separator), root_certificates }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn options_are_translated_in_both_forms() {
        for (given, text, file) in [
            ("postgres://db/x", "postgres://db/x", None),
            ("postgres://db/x?sslmode=verify-full", "postgres://db/x?sslmode=require", None),
            ("postgres://db?sslrootcert=/a%20b&port=1", "postgres://db?port=1", Some("/a b")),
            ("host=db sslmode=verify-ca sslrootcert=system", "host=db sslmode=require", None),
        ] {
            let expected =
                ConnectionString { text: text.into(), root_certificates: file.map(Into::into) };
            assert_eq!(ConnectionString::parse(given), expected);
        }
    }
}
