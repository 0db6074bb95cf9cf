"""Probes of a recommender's failures, after Jiang et al., "Beyond Utility"."""
