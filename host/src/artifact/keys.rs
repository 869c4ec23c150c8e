//! ECDSA P-256 keys, in the file formats of cosign and OpenSSL.

use std::path::Path;
use std::{env, fmt, fs};

use anyhow::{Context, bail, ensure};
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use crypto_secretbox::aead::Aead;
use crypto_secretbox::{KeyInit, XSalsa20Poly1305};
use p256::SecretKey;
use p256::ecdsa::signature::{Signer, Verifier};
use p256::ecdsa::{Signature, SigningKey, VerifyingKey};
use p256::pkcs8::{DecodePrivateKey, DecodePublicKey, EncodePrivateKey, EncodePublicKey};
use pem::{EncodeConfig, LineEnding, Pem};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

const ENCRYPTED_TAG: &str = "ENCRYPTED SIGSTORE PRIVATE KEY";
const PASSWORD_VARIABLE: &str = "COSIGN_PASSWORD";
/// The scrypt cost that cosign uses for a new key, as a power of two.
const SCRYPT_LOG_N: u8 = 16;
/// The highest scrypt cost that cosign accepts.
const MAX_SCRYPT_LOG_N: u8 = 17;
const DAMAGED_KEY: &str = "the encrypted key is damaged; restore it from a backup";

pub(crate) struct PrivateKey(SigningKey);

#[derive(Clone)]
pub(crate) struct PublicKey {
    key: VerifyingKey,
    der: Vec<u8>,
}

impl PrivateKey {
    /// Generates a key pair, and returns the private key and the public key in PEM format.
    ///
    /// The private key is encrypted with the password in `COSIGN_PASSWORD`.
    pub(crate) fn generate() -> anyhow::Result<(String, String)> {
        let (secret, salt, nonce) = (random::<32>()?, random::<32>()?, random::<24>()?);
        let key = Self(SigningKey::from_slice(&secret)?);
        let sealed = cipher(&salt, SCRYPT_LOG_N)?
            .encrypt(&nonce.into(), key.0.to_pkcs8_der()?.as_bytes())
            .ok()
            .context("cannot encrypt the key")?;
        let file = json!({
            "kdf": { "name": "scrypt", "params": { "N": 1 << SCRYPT_LOG_N, "r": 8, "p": 1 }, "salt": STANDARD.encode(salt) },
            "cipher": { "name": "nacl/secretbox", "nonce": STANDARD.encode(nonce) },
            "ciphertext": STANDARD.encode(sealed),
        });
        Ok((to_pem(ENCRYPTED_TAG, file.to_string().as_bytes()), key.public()?.to_pem()))
    }

    pub(crate) fn read(path: &Path) -> anyhow::Result<Self> {
        let read = || {
            let blocks = parse_pem(&fs::read_to_string(path)?)?;
            let block = blocks.iter().find(|block| block.tag().ends_with("PRIVATE KEY")).context(
                "the file contains no private key; \
                 create one with `fusebox sign --new-key NAME`",
            )?;
            let secret = match block.tag() {
                ENCRYPTED_TAG | "ENCRYPTED COSIGN PRIVATE KEY" => {
                    SecretKey::from_pkcs8_der(&decrypt(&serde_json::from_slice(block.contents())?)?)
                        .ok()
                }
                "PRIVATE KEY" => SecretKey::from_pkcs8_der(block.contents()).ok(),
                "EC PRIVATE KEY" => SecretKey::from_sec1_der(block.contents()).ok(),
                other => bail!(
                    "keys of the type `{other}` are not supported; \
                     create a key with `fusebox sign --new-key NAME`"
                ),
            };
            Ok(Self(
                secret
                    .context(
                        "the key is not an ECDSA P-256 key; \
                         create one with `fusebox sign --new-key NAME`",
                    )?
                    .into(),
            ))
        };
        read().with_context(|| format!("cannot read the key {}", path.display()))
    }

    pub(crate) fn public(&self) -> anyhow::Result<PublicKey> {
        PublicKey::from_der(self.0.verifying_key().to_public_key_der()?.as_bytes())
    }

    pub(super) fn sign(&self, message: &[u8]) -> Vec<u8> {
        Signer::<Signature>::sign(&self.0, message).to_der().as_bytes().to_owned()
    }
}

impl PublicKey {
    /// Reads a key. `entry` is either PEM text or the path of a PEM file, relative to `directory`.
    pub(crate) fn read(entry: &str, directory: &Path) -> anyhow::Result<Self> {
        if entry.contains("-----BEGIN") {
            return Self::from_pem(entry).context("cannot read a trusted key");
        }
        let path = directory.join(entry);
        let read = || {
            ensure!(path.metadata()?.is_file(), "the path is not a regular file");
            Self::from_pem(&fs::read_to_string(&path)?)
        };
        read().with_context(|| format!("cannot read the key {}", path.display()))
    }

    /// Returns `true` if an entry of a list of keys is neither PEM text nor a fingerprint.
    pub(crate) fn is_path(entry: &str) -> bool {
        !entry.contains("-----BEGIN") && !Self::is_fingerprint(entry)
    }

    pub(super) fn is_fingerprint(text: &str) -> bool {
        STANDARD.decode(text).is_ok_and(|digest| digest.len() == Sha256::output_size())
    }

    pub(crate) fn from_pem(text: &str) -> anyhow::Result<Self> {
        Self::from_der(
            parse_pem(text)?
                .first()
                .context("found no key; expected a public key in PEM format")?
                .contents(),
        )
    }

    fn from_der(der: &[u8]) -> anyhow::Result<Self> {
        Ok(Self {
            key: VerifyingKey::from_public_key_der(der).ok().context(
                "the key is not an ECDSA P-256 public key; \
                 use the `.pub` file of the key pair",
            )?,
            der: der.to_owned(),
        })
    }

    pub(crate) fn to_pem(&self) -> String {
        to_pem("PUBLIC KEY", &self.der)
    }

    pub(super) fn verify(&self, message: &[u8], signature: &[u8]) -> bool {
        Signature::from_der(signature)
            .is_ok_and(|signature| self.key.verify(message, &signature).is_ok())
    }
}

/// Displays the key's fingerprint in Sigstore's format.
impl fmt::Display for PublicKey {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&STANDARD.encode(Sha256::digest(&self.der)))
    }
}

/// Parses PEM text.
///
/// Blank lines are removed first, because the parser reads the text before one as headers. The
/// parser's error is discarded, because it may quote the key.
fn parse_pem(text: &str) -> anyhow::Result<Vec<Pem>> {
    let lines: Vec<_> = text.lines().map(str::trim).filter(|line| !line.is_empty()).collect();
    pem::parse_many(lines.join("\n")).ok().context("the key is not in valid PEM format")
}

fn decrypt(file: &Value) -> anyhow::Result<Vec<u8>> {
    let bytes = |pointer| {
        file.pointer(pointer)
            .and_then(Value::as_str)
            .and_then(|text| STANDARD.decode(text).ok())
            .context(DAMAGED_KEY)
    };
    let cost = file
        .pointer("/kdf/params/N")
        .and_then(Value::as_u64)
        .and_then(|rounds| (1..=MAX_SCRYPT_LOG_N).find(|cost| 1 << cost == rounds));
    let nonce = <[u8; 24]>::try_from(bytes("/cipher/nonce")?).ok().context(DAMAGED_KEY)?;
    let plain = cipher(
        &bytes("/kdf/salt")?,
        cost.context(
            "the key uses unsupported scrypt parameters; \
             create a key with `fusebox sign --new-key NAME`",
        )?,
    )?
    .decrypt(&nonce.into(), bytes("/ciphertext")?.as_slice());
    plain.ok().with_context(|| {
        format!("the password is incorrect; set `{PASSWORD_VARIABLE}` to the password of this key")
    })
}

fn cipher(salt: &[u8], cost: u8) -> anyhow::Result<XSalsa20Poly1305> {
    let mut key = [0; 32];
    scrypt::scrypt(
        env::var_os(PASSWORD_VARIABLE).unwrap_or_default().as_encoded_bytes(),
        salt,
        &scrypt::Params::new(cost, 8, 1)?,
        &mut key,
    )?;
    Ok(XSalsa20Poly1305::new(&key.into()))
}

fn random<const N: usize>() -> Result<[u8; N], getrandom::Error> {
    let mut bytes = [0; N];
    getrandom::fill(&mut bytes).map(|()| bytes)
}

fn to_pem(tag: &str, content: &[u8]) -> String {
    pem::encode_config(&Pem::new(tag, content), EncodeConfig::new().set_line_ending(LineEnding::LF))
}
