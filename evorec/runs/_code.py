"""Digests of the code behind a user's object, as far as it can be seen."""

import ast
import hashlib
import inspect
import sys
import sysconfig
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from types import CodeType, ModuleType

_LIBRARIES = (*(sysconfig.get_path(name) for name in ("stdlib", "purelib", "platlib")), str(Path(__file__).parents[1]))


def code_digests(name: str, plugin: object) -> dict[str, str]:
    """One for its class, and one for each function or object that it holds. Their state is not code."""
    package = type(plugin).__module__.partition(".")[0]
    held = {f"{name}.{key}": value for key, value in getattr(plugin, "__dict__", {}).items()}
    found = {key: sorted(_pieces(value, package, set())) for key, value in ({name: plugin} | held).items()}
    return {f"code of {key}": hashlib.sha256(repr(its).encode()).hexdigest() for key, its in found.items() if its}


def _pieces(thing: object, package: str, seen: set[int]) -> Iterator[str]:
    """Its compiled code, which has no comments or line numbers, and that of all the user's code which it names."""
    if id(thing) in seen:
        return
    seen.add(id(thing))
    static = (inspect.getattr_static(thing, name, None) for name in ("__wrapped__", "__func__", "func", "fget"))
    reached = [each.__get__(thing) if inspect.ismemberdescriptor(each) else each for each in static]
    if inspect.isclass(thing):
        reached = [each for base in thing.__mro__ if _own_module(base, package) for each in vars(base).values()]
    elif not inspect.isfunction(thing):
        reached.append(type(thing))
    elif module := _own_module(thing, package):
        codes = _nested(thing.__code__)
        names = {name for code in codes for name in code.co_names}
        yield repr([(code.co_code, code.co_names, _constants(code, thing.__doc__)) for code in codes])
        yield from _assignments(module, names)
        named = [thing.__globals__.get(name) for name in names]
        modules = [each for each in named if inspect.ismodule(each) and _own_module(each, package)]
        yield from (piece for each in modules for piece in _assignments(each, names))
        reached += [*named, *(vars(each).get(name) for each in modules for name in names)]
        with suppress(ValueError):  # a cell that is still empty
            reached += [cell.cell_contents for cell in thing.__closure__ or ()]
    for each in reached:
        yield from _pieces(each, package, seen)


def _own_module(thing: object, package: str) -> ModuleType | None:
    module = thing if inspect.ismodule(thing) else sys.modules.get(thing.__module__, ModuleType("unnamed"))
    top, file = module.__name__.partition(".")[0], getattr(module, "__file__", None) or ""
    is_library = top in sys.stdlib_module_names or file.startswith(_LIBRARIES)
    return module if (top in ("__main__", package) and top != "evorec") or not is_library else None


def _nested(code: CodeType) -> list[CodeType]:
    return [code, *(inner for each in code.co_consts if isinstance(each, CodeType) for inner in _nested(each))]


def _constants(code: CodeType, docstring: str | None) -> list[object]:
    plain = (each for each in code.co_consts if not isinstance(each, CodeType) and each != docstring)
    return [sorted(map(repr, each)) if isinstance(each, frozenset) else each for each in plain]


def _assignments(module: ModuleType, names: set[str]) -> Iterator[str]:
    """Of these names, in the module or its classes. They are read from the source, since values may be counters."""
    with suppress(OSError, TypeError, SyntaxError):
        body = ast.parse(inspect.getsource(module)).body
        for node in (*body, *(inner for each in body if isinstance(each, ast.ClassDef) for inner in each.body)):
            if isinstance(node, ast.Assign | ast.AnnAssign):
                target = node.targets[0] if isinstance(node, ast.Assign) else node.target
                if getattr(target, "id", None) in names:
                    yield ast.unparse(node)
