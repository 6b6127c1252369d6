//! The hubbub bus as a library: actors, routing and the Bus handle.
