//! hubbub's state machines over sled, and their snapshots.
