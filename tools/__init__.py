"""Scripts that write parts of the project from its settings and signatures."""
