//! Journals of earlier versions are upgraded, and journals of later versions are refused.
