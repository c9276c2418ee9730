"""How far verification depends on language. Everything here works on tables and arrays."""
