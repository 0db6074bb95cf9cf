"""Evolve recommender prompts against a simulated audience.

The public interface is what docs/api.md lists. The names of `__init__.pyi`
load on first use, so that the command line starts at once.
"""

import sys
from importlib.util import find_spec
from types import ModuleType

import lazy_loader

__version__ = "0.2.0"

_NEED_AN_EXTRA = ("gym", "testing")
_GYM_ID = "evorec/Session-v0"

__getattr__, _, _names = lazy_loader.attach_stub(__name__, __file__)
# `from evorec import *` and `help(evorec)` load all that is listed, and must work without the extras.
__all__ = [name for name in _names if name not in _NEED_AN_EXTRA]


def __dir__() -> list[str]:
    return list(__all__)


def _register(gymnasium: ModuleType) -> None:
    if _GYM_ID not in gymnasium.registry:
        gymnasium.register(
            _GYM_ID, entry_point="evorec.gym:SessionEnv", vector_entry_point="evorec.gym:SessionVectorEnv"
        )


# Gymnasium finds an environment by importing this module, which does nothing if it was imported first.
if _gymnasium := sys.modules.get("gymnasium"):
    _register(_gymnasium)
elif find_spec("gymnasium") and find_spec("wrapt"):
    import wrapt

    wrapt.register_post_import_hook(_register, "gymnasium")
