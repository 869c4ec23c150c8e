//! The session state that a client needs in order to interpret a payload.

use fusebox_core::facts::Tracker;

use super::tail::Cursors;

/// What earlier hooks of the same session have recorded.
pub(crate) struct HookContext<'a> {
    pub(crate) cursors: &'a mut Cursors,
    pub(crate) calls: &'a Tracker,
}
