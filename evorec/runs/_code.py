"""Digests of the code behind a user's object, as far as it can be seen."""

import ast
import hashlib
import inspect
import linecache
import site
import sys
from collections.abc import Iterator
from contextlib import suppress
from types import CodeType

_LIBRARIES = (*site.getsitepackages(), site.getusersitepackages())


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
    wrapped = () if inspect.isclass(thing) else ("__wrapped__", "__func__", "func", "fget")
    static = (inspect.getattr_static(thing, name, None) for name in wrapped)
    reached = [each.__get__(thing) if inspect.ismemberdescriptor(each) else each for each in static]
    if inspect.isclass(thing):
        reached = [each for base in thing.__mro__ if _is_own(base.__module__, package) for each in vars(base).values()]
    elif not inspect.isfunction(thing):
        reached.append(type(thing))
    elif _is_own(str(thing.__module__), package):
        codes = _nested(thing.__code__)
        names = {name for code in codes for name in code.co_names}
        yield repr([(code.co_code, code.co_names, _constants(code, thing.__doc__)) for code in codes])
        named = [thing.__globals__.get(name) for name in names]
        modules = [each for each in named if inspect.ismodule(each) and _is_own(each.__name__, package)]
        for file in (thing.__code__.co_filename, *(each.__file__ or "" for each in modules)):
            yield from _assignments(file, names)
        reached += [*named, *(vars(each).get(name) for each in modules for name in names)]
        with suppress(ValueError):  # a cell that is still empty
            reached += [cell.cell_contents for cell in thing.__closure__ or ()]
    for each in reached:
        yield from _pieces(each, package, seen)


def _is_own(module: str, package: str) -> bool:
    """Whether it is of the plug-in's own package, or of no installed one."""
    top, file = module.partition(".")[0], getattr(sys.modules.get(module), "__file__", None) or ""
    if top in ("evorec", *sys.stdlib_module_names):
        return False
    return top in ("__main__", package) or not file.startswith(_LIBRARIES)


def _nested(code: CodeType) -> list[CodeType]:
    return [code, *(inner for each in code.co_consts if isinstance(each, CodeType) for inner in _nested(each))]


def _constants(code: CodeType, docstring: str | None) -> list[object]:
    plain = (each for each in code.co_consts if not isinstance(each, CodeType) and each != docstring)
    return [sorted(map(repr, each)) if isinstance(each, frozenset) else each for each in plain]


def _assignments(file: str, names: set[str]) -> Iterator[str]:
    """Of these names, in the file or its classes. They are read from the source, since values may be counters."""
    linecache.checkcache(file)
    with suppress(SyntaxError):
        body = ast.parse("".join(linecache.getlines(file))).body
        for node in (*body, *(inner for each in body if isinstance(each, ast.ClassDef) for inner in each.body)):
            if isinstance(node, ast.Assign | ast.AnnAssign):
                target = node.targets[0] if isinstance(node, ast.Assign) else node.target
                if getattr(target, "id", None) in names:
                    yield ast.unparse(node)
