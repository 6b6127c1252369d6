//! What runs beside a coding agent: hubbub's stdio front end.
