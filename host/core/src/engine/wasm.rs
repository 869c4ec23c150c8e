use std::borrow::Cow;
use std::path::PathBuf;
use std::{fmt, fs, io};

use sha2::{Digest, Sha256};

/// A component, known by its SHA-256 in hexadecimal.
#[derive(Clone)]
pub struct Wasm {
    pub digest: String,
    content: Content,
}

#[derive(Clone)]
enum Content {
    BuiltIn(&'static [u8]),
    Read(Vec<u8>),
    /// A hook needs only the compiled code, and a component can be many megabytes.
    Stored(PathBuf),
}

impl Wasm {
    pub fn new(bytes: Vec<u8>) -> Self {
        Self { digest: sha256(&bytes), content: Content::Read(bytes) }
    }

    pub(crate) fn built_in(digest: &str, bytes: &'static [u8]) -> Self {
        Self { digest: digest.to_owned(), content: Content::BuiltIn(bytes) }
    }

    #[doc(hidden)]
    pub fn stored(digest: &str, path: PathBuf) -> Self {
        Self { digest: digest.to_owned(), content: Content::Stored(path) }
    }

    pub(crate) fn is_built_in(&self) -> bool {
        matches!(self.content, Content::BuiltIn(_))
    }

    pub fn bytes(&self) -> io::Result<Cow<'_, [u8]>> {
        match &self.content {
            Content::BuiltIn(bytes) => Ok(Cow::Borrowed(bytes)),
            Content::Read(bytes) => Ok(Cow::Borrowed(bytes)),
            Content::Stored(path) => match fs::read(path) {
                Ok(bytes) if sha256(&bytes) == self.digest => Ok(bytes.into()),
                Ok(_) => {
                    Err(io::Error::other(format!("its copy {} has been altered", path.display())))
                }
                Err(error) => {
                    Err(io::Error::other(format!("its copy {} is gone ({error})", path.display())))
                }
            },
        }
    }
}

/// A component is serialised as its digest.
impl serde::Serialize for Wasm {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(&self.digest)
    }
}

impl fmt::Debug for Wasm {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, formatter)
    }
}

impl fmt::Display for Wasm {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "sha256:{}", self.digest)
    }
}

pub fn sha256(bytes: impl AsRef<[u8]>) -> String {
    hex::encode(Sha256::digest(bytes))
}
