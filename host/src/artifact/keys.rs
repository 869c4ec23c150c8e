//! ECDSA P-256 keys, in the files that cosign and OpenSSL write.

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

const ENCRYPTED: &str = "ENCRYPTED SIGSTORE PRIVATE KEY";
const PASSWORD: &str = "COSIGN_PASSWORD";
/// cosign's own cost for a new key, as a power of two, and the most that it accepts.
const COST: u8 = 16;
const MAX_COST: u8 = 17;

pub(crate) struct PrivateKey(SigningKey);

#[derive(Clone)]
pub(crate) struct PublicKey {
    key: VerifyingKey,
    der: Vec<u8>,
}

impl PrivateKey {
    /// Returns the text of its file, encrypted with `COSIGN_PASSWORD`, and of its public key's.
    pub(crate) fn generate() -> anyhow::Result<(String, String)> {
        let (secret, salt, nonce) = (random::<32>()?, random::<32>()?, random::<24>()?);
        let key = Self(SigningKey::from_slice(&secret)?);
        let sealed = cipher(&salt, COST)?
            .encrypt(&nonce.into(), key.0.to_pkcs8_der()?.as_bytes())
            .ok()
            .context("cannot encrypt the key")?;
        let file = json!({
            "kdf": { "name": "scrypt", "params": { "N": 1 << COST, "r": 8, "p": 1 }, "salt": STANDARD.encode(salt) },
            "cipher": { "name": "nacl/secretbox", "nonce": STANDARD.encode(nonce) },
            "ciphertext": STANDARD.encode(sealed),
        });
        Ok((to_pem(ENCRYPTED, file.to_string().as_bytes()), key.public()?.to_pem()))
    }

    pub(crate) fn read(path: &Path) -> anyhow::Result<Self> {
        let read = || {
            let blocks = blocks(&fs::read_to_string(path)?)?;
            let block = blocks
                .iter()
                .find(|block| block.tag().ends_with("PRIVATE KEY"))
                .context("it holds no private key")?;
            let secret = match block.tag() {
                ENCRYPTED | "ENCRYPTED COSIGN PRIVATE KEY" => {
                    SecretKey::from_pkcs8_der(&decrypt(&serde_json::from_slice(block.contents())?)?)
                        .ok()
                }
                "PRIVATE KEY" => SecretKey::from_pkcs8_der(block.contents()).ok(),
                "EC PRIVATE KEY" => SecretKey::from_sec1_der(block.contents()).ok(),
                other => bail!(
                    "a key of the kind {other} can't be used; `fusebox sign --new-key` makes one"
                ),
            };
            Ok(Self(secret.context("it is no ECDSA P-256 key")?.into()))
        };
        read().with_context(|| format!("cannot read the key {}", path.display()))
    }

    pub(super) fn public(&self) -> anyhow::Result<PublicKey> {
        PublicKey::from_der(self.0.verifying_key().to_public_key_der()?.as_bytes())
    }

    pub(super) fn sign(&self, message: &[u8]) -> Vec<u8> {
        Signer::<Signature>::sign(&self.0, message).to_der().as_bytes().to_owned()
    }
}

impl PublicKey {
    /// `entry` is the key in PEM, or the path of a file with it, from `folder`.
    pub(crate) fn read(entry: &str, folder: &Path) -> anyhow::Result<Self> {
        if entry.contains("-----BEGIN") {
            return Self::from_pem(entry).context("cannot read a trusted key");
        }
        let path = folder.join(entry);
        let read = || {
            ensure!(path.metadata()?.is_file(), "it is not a file");
            Self::from_pem(&fs::read_to_string(&path)?)
        };
        read().with_context(|| format!("cannot read the key {}", path.display()))
    }

    pub(super) fn from_pem(text: &str) -> anyhow::Result<Self> {
        Self::from_der(blocks(text)?.first().context("it holds no key")?.contents())
    }

    fn from_der(der: &[u8]) -> anyhow::Result<Self> {
        Ok(Self {
            key: VerifyingKey::from_public_key_der(der)
                .ok()
                .context("it is no ECDSA P-256 public key")?,
            der: der.to_owned(),
        })
    }

    pub(super) fn to_pem(&self) -> String {
        to_pem("PUBLIC KEY", &self.der)
    }

    pub(super) fn has_signed(&self, message: &[u8], signature: &[u8]) -> bool {
        Signature::from_der(signature)
            .is_ok_and(|signature| self.key.verify(message, &signature).is_ok())
    }
}

/// Its fingerprint, as Sigstore spells it.
impl fmt::Display for PublicKey {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&STANDARD.encode(Sha256::digest(&self.der)))
    }
}

/// The parser takes what comes before a blank line for headers, and its errors quote the key.
fn blocks(text: &str) -> anyhow::Result<Vec<Pem>> {
    let lines: Vec<_> = text.lines().map(str::trim).filter(|line| !line.is_empty()).collect();
    pem::parse_many(lines.join("\n")).ok().context("it is not valid PEM")
}

fn decrypt(file: &Value) -> anyhow::Result<Vec<u8>> {
    let bytes = |pointer| {
        file.pointer(pointer)
            .and_then(Value::as_str)
            .and_then(|text| STANDARD.decode(text).ok())
            .context("it is damaged")
    };
    let cost = file
        .pointer("/kdf/params/N")
        .and_then(Value::as_u64)
        .and_then(|rounds| (1..=MAX_COST).find(|cost| 1 << cost == rounds));
    let nonce = <[u8; 24]>::try_from(bytes("/cipher/nonce")?).ok().context("it is damaged")?;
    let plain =
        cipher(&bytes("/kdf/salt")?, cost.context("its scrypt parameters are not cosign's")?)?
            .decrypt(&nonce.into(), bytes("/ciphertext")?.as_slice());
    plain.ok().with_context(|| format!("the password in {PASSWORD} is not the key's"))
}

fn cipher(salt: &[u8], cost: u8) -> anyhow::Result<XSalsa20Poly1305> {
    let mut key = [0; 32];
    scrypt::scrypt(
        env::var_os(PASSWORD).unwrap_or_default().as_encoded_bytes(),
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
