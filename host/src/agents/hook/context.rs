//! The session state that a client needs in order to interpret a payload.

use std::collections::BTreeMap;

use fusebox_core::facts::Tracker;
use jiff::Timestamp;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::tail::Cursors;

/// What earlier hooks of the same session have recorded.
pub(crate) struct HookContext<'a> {
    pub(crate) cursors: &'a mut Cursors,
    pub(crate) client_states: &'a mut ClientStates,
    pub(crate) calls: &'a Tracker,
    pub(crate) is_halted: bool,
    pub(crate) now: Timestamp,
}

/// What each client's module keeps between hooks, in a type that only that module knows. A
/// supervised run can have several clients.
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct ClientStates(BTreeMap<String, Value>);

impl ClientStates {
    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub(in crate::agents) fn load<T: Default + DeserializeOwned>(
        &self,
        name: &str,
    ) -> serde_json::Result<T> {
        self.0.get(name).map_or_else(|| Ok(T::default()), T::deserialize)
    }

    pub(in crate::agents) fn store<T: Default + PartialEq + Serialize>(
        &mut self,
        name: &str,
        state: &T,
    ) -> serde_json::Result<()> {
        if *state == T::default() {
            self.0.remove(name);
        } else {
            self.0.insert(name.to_owned(), serde_json::to_value(state)?);
        }
        Ok(())
    }
}
