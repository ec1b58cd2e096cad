"""Folders and zips with a subfolder per class, whether of images or of texts."""
