//! hubbub's names, rows, errors and operations: the rules, with no I/O.
