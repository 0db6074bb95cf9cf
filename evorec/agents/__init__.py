"""User and item agents, after Zhang et al., "AgentCF"."""
