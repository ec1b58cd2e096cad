"""The standard probes of embeddings, and the few-shot methods that also use the names of the classes."""
