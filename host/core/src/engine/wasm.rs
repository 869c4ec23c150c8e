//! The bytes of a policy's component, identified by their digest.

use std::borrow::Cow;
use std::path::PathBuf;
use std::{fmt, fs, io};

use sha2::{Digest, Sha256};

/// A WebAssembly component that implements a policy.
///
/// It is displayed as `sha256:` followed by its digest in hexadecimal, and serialized as the digest
/// alone. Pass it to [`PolicySpec::new`](crate::PolicySpec::new) to load it.
#[derive(Clone)]
pub struct Wasm {
    /// The SHA-256 of the bytes, in hexadecimal. It is the key of the compiled code in the cache.
    #[doc(hidden)]
    pub digest: String,
    content: Content,
}

#[derive(Clone)]
enum Content {
    BuiltIn(&'static [u8]),
    Owned(Vec<u8>),
    /// A file that is read on demand, because a hook needs only the compiled code and a component
    /// can be many megabytes.
    Stored(PathBuf),
}

impl Wasm {
    /// Creates a component from the contents of a `.wasm` file.
    ///
    /// The bytes are not validated until a pipeline loads the policy.
    pub fn new(bytes: Vec<u8>) -> Self {
        Self { digest: sha256(&bytes), content: Content::Owned(bytes) }
    }

    pub(crate) fn built_in(digest: &str, bytes: &'static [u8]) -> Self {
        Self { digest: digest.to_owned(), content: Content::BuiltIn(bytes) }
    }

    /// Creates a component that is read from `path`, and checked against `digest`, on demand.
    #[doc(hidden)]
    pub fn stored(digest: &str, path: PathBuf) -> Self {
        Self { digest: digest.to_owned(), content: Content::Stored(path) }
    }

    pub(crate) fn is_built_in(&self) -> bool {
        matches!(self.content, Content::BuiltIn(_))
    }

    /// Returns the bytes of the component.
    ///
    /// # Errors
    ///
    /// Returns an error if the component is stored in a file that cannot be read or no longer
    /// matches its digest. This never happens for a component from [`Wasm::new`].
    pub fn bytes(&self) -> io::Result<Cow<'_, [u8]>> {
        match &self.content {
            Content::BuiltIn(bytes) => Ok(Cow::Borrowed(bytes)),
            Content::Owned(bytes) => Ok(Cow::Borrowed(bytes)),
            Content::Stored(path) => match fs::read(path) {
                Ok(bytes) if sha256(&bytes) == self.digest => Ok(bytes.into()),
                Ok(_) => Err(io::Error::other(format!(
                    "its stored copy {} has been modified",
                    path.display()
                ))),
                Err(error) => Err(io::Error::other(format!(
                    "its stored copy {} cannot be read ({error})",
                    path.display()
                ))),
            },
        }
    }
}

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

/// Returns the SHA-256 of `bytes`, in hexadecimal.
pub fn sha256(bytes: impl AsRef<[u8]>) -> String {
    hex::encode(Sha256::digest(bytes))
}
