"""Pages and exports made from a stored run."""
