"""The prompted recommenders and the baselines."""
