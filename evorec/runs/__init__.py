"""The record of a run: settings, prompts, scores and the call journal."""
