//! Reads and writes an artifact and its signatures as an OCI image layout in a tar archive.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use anyhow::{Context, anyhow, bail, ensure};

use super::manifest::{self, Descriptor, Index};
use super::model::Artifact;
use super::signature::{MAX_SIGNATURES, Signature};

const MAX_BYTES: u64 = 2 << 30;

/// Reads an archive and verifies its digests. It does not verify the signatures.
pub(crate) fn read(path: &Path) -> anyhow::Result<Artifact> {
    let read = || {
        let file = path.metadata()?;
        ensure!(
            file.is_file() && file.len() <= MAX_BYTES,
            "an archive must be a regular file of at most {} GiB",
            MAX_BYTES >> 30
        );
        unpack(&read_entries(File::open(path)?).map_err(explain_tar_error)?)
    };
    read().with_context(|| format!("cannot read {}", path.display()))
}

/// Returns the archive for an artifact. The output is reproducible.
pub(crate) fn to_bytes(artifact: &Artifact) -> anyhow::Result<Vec<u8>> {
    let referrers = artifact
        .signatures
        .iter()
        .map(|signature| signature.to_referrer(artifact))
        .collect::<anyhow::Result<Vec<_>>>()?;
    let mut main = artifact.descriptor();
    main.annotations.extend(
        artifact
            .identity()?
            .map(|identity| ("org.opencontainers.image.ref.name".to_owned(), identity.version)),
    );
    let index = Index::new(
        std::iter::once(main).chain(referrers.iter().map(Artifact::descriptor)).collect(),
    );

    let mut files = BTreeMap::from([
        ("oci-layout".to_owned(), br#"{"imageLayoutVersion":"1.0.0"}"#.into()),
        ("index.json".to_owned(), serde_json::to_vec(&index)?.into()),
    ]);
    for part in std::iter::once(artifact).chain(&referrers) {
        files.insert(blob_path(&part.descriptor()), part.raw.as_slice().into());
        for blob in part.manifest.blobs() {
            files.insert(blob_path(blob), part.blob(blob.hex())?);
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

/// Reads the files into memory. Nothing is written to disk, so their names cannot escape a directory.
fn read_entries(file: File) -> io::Result<BTreeMap<String, Vec<u8>>> {
    let mut files = BTreeMap::new();
    for entry in tar::Archive::new(file).entries()? {
        let (mut entry, mut content) = (entry?, Vec::new());
        // This skips sparse files, which can be far larger than the archive.
        if entry.header().entry_type().is_file() {
            if entry.read_to_end(&mut content)? as u64 != entry.size() {
                return Err(io::ErrorKind::UnexpectedEof.into());
            }
            files.insert(
                entry.path()?.to_string_lossy().trim_start_matches("./").to_owned(),
                content,
            );
        }
    }
    Ok(files)
}

/// Keeps an error of the operating system, but not one of the parser, which may quote the archive.
fn explain_tar_error(error: io::Error) -> anyhow::Error {
    if error.raw_os_error().is_some() {
        return error.into();
    }
    anyhow!("the file is not a complete tar archive; copy or build it again")
}

fn unpack(files: &BTreeMap<String, Vec<u8>>) -> anyhow::Result<Artifact> {
    let file = |name: &str| {
        files.get(name).cloned().with_context(|| {
            format!("the archive does not contain {name:.90}; copy or build it again")
        })
    };
    let index: Index = serde_json::from_slice(&file("index.json")?)
        .context("the archive's index.json is invalid")?;
    ensure!(
        index.manifests.len() <= MAX_SIGNATURES + 1,
        "the archive lists too many manifests; \
         expected one artifact and at most {MAX_SIGNATURES} signatures"
    );
    let (mut subjects, mut signatures) = (Vec::new(), Vec::new());
    for descriptor in
        index.manifests.iter().filter(|descriptor| descriptor.is(manifest::MEDIA_TYPE))
    {
        let part = Artifact::assemble(descriptor.verify(file(&blob_path(descriptor))?)?, |blob| {
            file(&blob_path(blob))
        })?;
        match part.manifest.subject {
            Some(_) => signatures.extend(Signature::from_referrer(&part)),
            None => subjects.push(part),
        }
        ensure!(
            subjects.len() <= 1,
            "the archive contains more than one artifact; use a separate archive for each"
        );
    }
    let Some(mut artifact) = subjects.pop() else {
        bail!(
            "the archive contains no artifact; \
             create one with `fusebox bundle build` or `fusebox pull`"
        )
    };
    artifact.signatures = signatures;
    Ok(artifact)
}

fn blob_path(blob: &Descriptor) -> String {
    format!("blobs/sha256/{}", blob.hex())
}
