"""Runs evorec from a clone: python cli.py evolve"""

from evorec.cli import main

if __name__ == "__main__":
    raise SystemExit(main())
