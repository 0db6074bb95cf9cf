"""Multi-objective search over any genome, and variation of prompts."""
