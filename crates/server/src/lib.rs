//! hubbub's operation table, served over MCP and REST.
