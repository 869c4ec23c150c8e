//! An approval covers what the person was shown, and nothing else.
