"""From a plan to answers: the cache, the workers and the cluster."""
