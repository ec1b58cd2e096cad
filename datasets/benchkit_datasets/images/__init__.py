"""Image files: listing, checking and decoding them, and the data set of a folder or a zip."""
