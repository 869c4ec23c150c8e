//! Stores the state of each project directory, such as whether it is trusted or stopped.

use std::path::{Path, PathBuf};

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::connection::{Journal, Transaction};
use super::database::parameters;

impl Journal {
    /// Returns the state of `directory` and of its ancestors, nearest first.
    pub(crate) fn projects_above<T: DeserializeOwned>(
        &self,
        directory: &Path,
    ) -> anyhow::Result<Vec<(PathBuf, T)>> {
        self.projects(
            "root = '/' OR substr($1 || '/', 1, length(root) + 1) = root || '/'",
            directory,
        )
    }

    /// Returns the state of the projects below `directory`, longest path first.
    pub(crate) fn projects_under<T: DeserializeOwned>(
        &self,
        directory: &Path,
    ) -> anyhow::Result<Vec<(PathBuf, T)>> {
        self.projects("substr(root, 1, length($1)) = $1", &directory.join(""))
    }

    fn projects<T: DeserializeOwned>(
        &self,
        condition: &'static str,
        directory: &Path,
    ) -> anyhow::Result<Vec<(PathBuf, T)>> {
        let sql = format!(
            "SELECT root, state FROM projects WHERE {condition} ORDER BY length(root) DESC"
        );
        self.query(&sql, parameters![&*directory.to_string_lossy()], |row| {
            Ok((row.text()?.into(), serde_json::from_slice(&row.bytes()?)?))
        })
    }
}

impl Transaction<'_> {
    /// Updates the state of a project. A project that has no state starts from the default.
    pub(crate) fn update_project<T: Default + Serialize + DeserializeOwned>(
        &self,
        root: &Path,
        update: impl FnOnce(&mut T),
    ) -> anyhow::Result<()> {
        let mut project = self
            .journal
            .projects("root = $1", root)?
            .pop()
            .map(|(_, project)| project)
            .unwrap_or_default();
        update(&mut project);
        let sql = "INSERT INTO projects (root, state) VALUES ($1, $2)
            ON CONFLICT (root) DO UPDATE SET state = excluded.state";
        self.execute(sql, parameters![&*root.to_string_lossy(), &serde_json::to_string(&project)?])
    }
}
