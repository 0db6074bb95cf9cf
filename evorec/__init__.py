"""Evolve recommender prompts against a simulated audience.

The public interface is what docs/api.md lists. The names of `__init__.pyi`
load on first use, so that the command line starts at once.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
