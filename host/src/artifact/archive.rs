//! An artifact and its signatures as one file: an OCI image layout in a tar archive.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::Read;
use std::path::Path;

use anyhow::{Context, bail, ensure};

use super::manifest::Index;
use super::{Artifact, Descriptor, Signature};

const MAX_BYTES: u64 = 2 << 30;

pub(crate) fn read(path: &Path) -> anyhow::Result<Artifact> {
    let read = || {
        let file = path.metadata()?;
        ensure!(
            file.is_file() && file.len() <= MAX_BYTES,
            "it is not a file of at most {} GiB",
            MAX_BYTES >> 30
        );
        unpack(&entries(File::open(path)?).ok().context("it is no whole tar archive")?)
    };
    read().with_context(|| format!("cannot read {}", path.display()))
}

/// The same artifact always gives the same bytes.
pub(crate) fn to_bytes(artifact: &Artifact) -> anyhow::Result<Vec<u8>> {
    let referrers = artifact
        .signatures
        .iter()
        .map(|signature| signature.to_referrer(artifact))
        .collect::<anyhow::Result<Vec<_>>>()?;
    let mut main = artifact.descriptor();
    main.annotations.extend(
        artifact
            .identity()
            .map(|(_, version)| ("org.opencontainers.image.ref.name".to_owned(), version)),
    );
    let index = Index::of(
        std::iter::once(main).chain(referrers.iter().map(Artifact::descriptor)).collect(),
    );

    let mut files = BTreeMap::from([
        ("oci-layout".to_owned(), br#"{"imageLayoutVersion":"1.0.0"}"#.into()),
        ("index.json".to_owned(), serde_json::to_vec(&index)?.into()),
    ]);
    for part in std::iter::once(artifact).chain(&referrers) {
        files.insert(name_of(&part.descriptor()), part.raw.as_slice().into());
        for blob in part.manifest.blobs() {
            files.insert(name_of(blob), part.blob(blob.hex())?);
        }
    }
    let mut archive = tar::Builder::new(Vec::new());
    for (name, content) in &files {
        let mut header = tar::Header::new_ustar();
        header.set_size(content.len() as u64);
        header.set_mode(0o644);
        header.set_uid(0);
        header.set_gid(0);
        archive.append_data(&mut header, name, &**content)?;
    }
    Ok(archive.into_inner()?)
}

/// Nothing is written to disk, so the names in the archive can do no harm.
fn entries(file: File) -> anyhow::Result<BTreeMap<String, Vec<u8>>> {
    let mut files = BTreeMap::new();
    for entry in tar::Archive::new(file).entries()? {
        let (mut entry, mut content) = (entry?, Vec::new());
        // A sparse file can be far larger than the archive.
        if entry.header().entry_type().is_file() {
            ensure!(entry.read_to_end(&mut content)? as u64 == entry.size());
            files.insert(
                entry.path()?.to_string_lossy().trim_start_matches("./").to_owned(),
                content,
            );
        }
    }
    Ok(files)
}

fn unpack(files: &BTreeMap<String, Vec<u8>>) -> anyhow::Result<Artifact> {
    let file =
        |name: &str| files.get(name).cloned().with_context(|| format!("it lacks {name:.90}"));
    let index: Index =
        serde_json::from_slice(&file("index.json")?).context("its index.json can't be read")?;
    ensure!(index.manifests.len() <= super::MAX_SIGNATURES + 1, "it holds too many artifacts");
    let (mut subjects, mut signatures) = (Vec::new(), Vec::new());
    for descriptor in
        index.manifests.iter().filter(|descriptor| descriptor.is(super::manifest::MEDIA_TYPE))
    {
        let part = Artifact::gather(descriptor.check(file(&name_of(descriptor))?)?, |blob| {
            file(&name_of(blob))
        })?;
        match part.manifest.subject {
            Some(_) => signatures.extend(Signature::of_referrer(&part)),
            None => subjects.push(part),
        }
        ensure!(subjects.len() <= 1, "it holds more than one artifact");
    }
    let Some(artifact) = subjects.pop() else { bail!("it holds no artifact") };
    Ok(Artifact { signatures, ..artifact })
}

fn name_of(blob: &Descriptor) -> String {
    format!("blobs/sha256/{}", blob.hex())
}
