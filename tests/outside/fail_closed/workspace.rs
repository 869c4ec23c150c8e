//! A failure of git or of the disk is never read as "nothing changed" or "ignored".
