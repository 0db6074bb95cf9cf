"""Providers, the encoder, retries and spending caps."""
