"""The package's entry point."""
