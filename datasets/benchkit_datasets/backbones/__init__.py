"""Pretrained models, and the cached embeddings that they give images and texts."""
