//! Support for Cursor, written from its documented hook protocol.

mod hook;

pub(super) use hook::Cursor;
