//! Converts a signature to and from a referrer: a separate artifact whose subject is the signed one.

use super::manifest::{Descriptor, Manifest};
use super::model::Artifact;
use super::signature::{MEDIA_TYPE, PREDICATE, Signature};

/// Embeds the public key, so that an export can be checked when no key is configured. An embedded
/// key is never trusted.
const KEY_ANNOTATION: &str = "dev.fusebox.public-key";

impl Signature {
    /// Returns `None` if the referrer is something other than a signature.
    pub(super) fn from_referrer(referrer: &Artifact) -> Option<Self> {
        let layer = referrer.manifest.layers.iter().find(|layer| layer.is(MEDIA_TYPE))?;
        let bundle = String::from_utf8(referrer.blob(layer.hex()).ok()?.into_owned()).ok()?;
        Some(Self {
            bundle,
            embedded_key: referrer.manifest.annotations.get(KEY_ANNOTATION).cloned(),
        })
    }

    pub(super) fn to_referrer(&self, subject: &Artifact) -> anyhow::Result<Artifact> {
        let empty = b"{}";
        let mut manifest = Manifest::new(
            Descriptor::new("application/vnd.oci.empty.v1+json", empty),
            vec![Descriptor::new(MEDIA_TYPE, self.bundle.as_bytes())],
        );
        (manifest.artifact_type, manifest.subject) =
            (Some(MEDIA_TYPE.to_owned()), Some(subject.descriptor()));
        let annotations = [
            ("dev.sigstore.bundle.content", "dsse-envelope"),
            ("dev.sigstore.bundle.predicateType", PREDICATE),
        ];
        let annotations = annotations
            .into_iter()
            .chain(self.embedded_key.as_deref().map(|key| (KEY_ANNOTATION, key)));
        manifest
            .annotations
            .extend(annotations.map(|(key, value)| (key.to_owned(), value.to_owned())));
        Artifact::new(manifest, [empty.to_vec(), self.bundle.clone().into_bytes()])
    }
}
