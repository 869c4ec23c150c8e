//! The analysis of a command sees all of it, and reads its options as the program would.
