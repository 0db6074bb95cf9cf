"""Evolve recommender prompts against a simulated audience."""
