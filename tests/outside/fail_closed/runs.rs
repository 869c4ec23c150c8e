//! A run passes only if every call and every change was checked.
