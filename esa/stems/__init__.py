"""Fixed feature extractors that sit under a trained network, and the cache of their features."""
