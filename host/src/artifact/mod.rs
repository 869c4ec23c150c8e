//! Components and bundles as things that are stored, shipped and signed.

mod store;

pub(crate) use store::Store;
