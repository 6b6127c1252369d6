//! An HTTP client for hubbub that moves to another node when one is down.
