"""Finding plugins, and reading what they declare."""
