"""Training the agents, browsing sessions and objectives."""
