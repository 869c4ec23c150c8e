//! What people have said about folders.

use std::path::{Path, PathBuf};

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::database::parameters;
use super::{Commit, Journal};

impl Journal {
    /// What is on record for a folder and for those above it, nearest first.
    pub(crate) fn projects_above<T: DeserializeOwned>(
        &self,
        folder: &Path,
    ) -> anyhow::Result<Vec<(PathBuf, T)>> {
        self.projects("root = '/' OR substr($1 || '/', 1, length(root) + 1) = root || '/'", folder)
    }

    /// The same for the folders under this one.
    pub(crate) fn projects_under<T: DeserializeOwned>(
        &self,
        folder: &Path,
    ) -> anyhow::Result<Vec<(PathBuf, T)>> {
        self.projects("substr(root, 1, length($1)) = $1", &folder.join(""))
    }

    fn projects<T: DeserializeOwned>(
        &self,
        condition: &'static str,
        folder: &Path,
    ) -> anyhow::Result<Vec<(PathBuf, T)>> {
        let sql = format!(
            "SELECT root, state FROM projects WHERE {condition} ORDER BY length(root) DESC"
        );
        self.rows(&sql, parameters![&*folder.to_string_lossy()], |row| {
            Ok((row.text()?.into(), serde_json::from_slice(&row.bytes()?)?))
        })
    }
}

impl Commit<'_> {
    pub(crate) fn update_project<T: Default + Serialize + DeserializeOwned>(
        &self,
        root: &Path,
        update: impl FnOnce(&mut T),
    ) -> anyhow::Result<()> {
        let mut project = self
            .0
            .projects("root = $1", root)?
            .pop()
            .map(|(_, project)| project)
            .unwrap_or_default();
        update(&mut project);
        let sql = "INSERT INTO projects VALUES ($1, $2) ON CONFLICT (root) DO UPDATE SET state = excluded.state";
        self.run(sql, parameters![&*root.to_string_lossy(), &serde_json::to_string(&project)?])
    }
}
