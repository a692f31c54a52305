"""Every option, defined once for its flag, its TOML key and its Python keyword."""
