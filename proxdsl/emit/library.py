"""Copies the definitions that an emitted module reaches out of the package's own source.

A member of a class is kept only if the copied code uses its name, and makes an object that would
find this very member. Annotations and abstract methods are dropped.
"""

from __future__ import annotations

import ast
import importlib
import inspect
import re
import sys
from collections.abc import Iterable, Iterator
from copy import deepcopy
from functools import cache, lru_cache
from itertools import groupby
from typing import NamedTuple

NAMESPACES = {"np", "xp", "math", "sparse", "itertools"}
UNPRINTED = {"ABC", "compilable"}  # bases and decorators that only the package needs


class Fragment(NamedTuple):
    """A function, a constant, or the head or one member of a class."""

    source: str
    names: frozenset[str]
    mentions: frozenset[str]  # classes that it only derives from or tests for
    attributes: frozenset[str]
    inherited: frozenset[str] = frozenset()  # attributes of `super()`


class Module:
    def __init__(self, name: str) -> None:
        self.name, self.loaded = name, importlib.import_module(name)
        source = inspect.getsource(self.loaded)
        self.lines = [line.encode() for line in source.splitlines()]
        tree = ast.parse(source)
        self.title = (ast.get_docstring(tree) or name).splitlines()[0]
        self.definitions: dict[str, ast.stmt] = {}
        self.internal: dict[str, tuple[str, str]] = {}
        self.external: dict[str, tuple[str, str]] = {}
        for node in tree.body:
            if isinstance(node, ast.Import | ast.ImportFrom):
                self.note_import(node)
            for defined in names_defined(node):
                self.definitions[defined] = node

    def note_import(self, node: ast.Import | ast.ImportFrom) -> None:
        origin = getattr(node, "module", "")
        for alias in node.names:
            if origin.startswith("proxdsl"):
                self.internal[alias.asname or alias.name] = origin, alias.name
            else:
                self.external[alias.asname or alias.name] = origin, ast.unparse(alias)

    @cache  # noqa: B019  (modules live as long as the process)
    def fragment(self, node: ast.stmt) -> Fragment:
        if isinstance(node, ast.ClassDef):
            return self.head(node)
        decorators = [d for d in getattr(node, "decorator_list", []) if is_printed(d)]
        first = min(item.lineno for item in (node, *decorators))
        lines = self.lines[first - 1 : node.end_lineno]
        for (top, left), (bottom, right), text in sorted(unannotated(node), reverse=True):
            joined = lines[top - first][:left] + text.encode() + lines[bottom - first][right:]
            lines[top - first : bottom - first + 1] = [joined]
        source = "\n".join(line.decode().partition("  # type:")[0] for line in lines)
        return Fragment(source, *references(node))

    def head(self, node: ast.ClassDef) -> Fragment:
        bases = [ast.unparse(base) for base in node.bases if is_printed(base)]
        lines = [f"class {node.name}({', '.join(bases)}):".replace("()", "")]
        if ast.get_docstring(node):
            lines += map(
                bytes.decode, self.lines[node.body[0].lineno - 1 : node.body[0].end_lineno]
            )
        if "NamedTuple" in bases:  # its annotations are its fields
            fields = [item.target for item in node.body if isinstance(item, ast.AnnAssign)]
            lines += ["", *(f"    {ast.unparse(field)}: object" for field in fields)]
        return Fragment("\n".join(lines), frozenset(), frozenset(bases), frozenset())


module_named = cache(Module)


def is_printed(node: ast.AST) -> bool:
    return getattr(node, "id", "") not in UNPRINTED


def is_abstract(node: ast.stmt) -> bool:
    return "abstractmethod" in map(ast.unparse, getattr(node, "decorator_list", []))


def names_defined(node: ast.stmt) -> list[str]:
    if isinstance(node, ast.FunctionDef | ast.ClassDef):
        return [node.name]
    if isinstance(node, ast.Assign):
        return [
            n.id for target in node.targets for n in ast.walk(target) if isinstance(n, ast.Name)
        ]
    if isinstance(node, ast.AnnAssign) and node.value:
        return [ast.unparse(node.target)]
    return []


def executed(node: ast.AST) -> Iterator[ast.AST]:
    """The nodes below this one, without the annotations."""
    yield node
    for field, value in ast.iter_fields(node):
        if field not in ("annotation", "returns"):
            for child in value if isinstance(value, list) else [value]:
                if isinstance(child, ast.AST) and is_printed(child):
                    yield from executed(child)


def references(node: ast.stmt) -> tuple[frozenset[str], ...]:
    """What the code uses from outside itself, as the fields of a `Fragment`."""
    names, local, mentions, attributes, inherited = (set[str]() for _ in range(5))
    tested: set[ast.AST] = set()
    for item in executed(node):
        match item:
            case ast.Call(ast.Name("isinstance"), [_, kinds]):
                tested.update(ast.walk(kinds))
            case ast.Call(ast.Name("hasattr" | "getattr"), [_, ast.Constant(str(name)), *_]):
                attributes.add(name)
            case ast.Attribute(ast.Call(ast.Name("super")), name):
                inherited.add(name)
            case ast.Attribute(owner, name) if getattr(owner, "id", "") not in NAMESPACES:
                attributes.add(name)
            case ast.arg(name) | ast.Name(name, ast.Store()):
                local.add(name)
            case ast.FunctionDef(name) if item is not node:
                local.add(name)
            case ast.Name(name):
                (mentions if item in tested else names).add(name)
    return tuple(map(frozenset, (names - local, mentions - local, attributes, inherited)))


Place = tuple[int, int]


def unannotated(node: ast.AST) -> Iterator[tuple[Place, Place, str]]:
    """The edits that remove annotations, and put each signature on one line."""

    def end_of(item: ast.expr) -> Place:
        return item.end_lineno or 0, item.end_col_offset or 0

    for item in ast.walk(node):
        if isinstance(item, ast.AnnAssign):
            yield end_of(item.target), end_of(item.annotation), ""
        elif isinstance(item, ast.FunctionDef) and item.returns:
            parameters = deepcopy(item.args)
            for parameter in ast.walk(parameters):
                if isinstance(parameter, ast.arg):
                    parameter.annotation = None
            listed = re.sub(r"'(\w*)'", r'"\1"', ast.unparse(parameters))
            yield (item.lineno, item.col_offset), end_of(item.returns), f"def {item.name}({listed})"


class Library(NamedTuple):
    imports: str
    constants: list[str]
    sections: dict[str, str]  # by module
    names: dict[str, str]  # the module of each name defined


@lru_cache(maxsize=256)
def collect(roots: frozenset[tuple[str, str]], attributes: frozenset[str]) -> Library:
    """The definitions reached from (module, name) pairs by code that also uses `attributes`."""
    return Collector(roots, attributes).library()


class Collector:
    def __init__(self, roots: Iterable[tuple[str, str]], attributes: Iterable[str]) -> None:
        self.attributes, self.inherited = {"__init__", *attributes}, set[str]()
        self.imports = {("", "numpy as np")}
        self.names: dict[str, str] = {}
        self.kept: set[ast.stmt] = set()
        self.made: set[type] = set()  # the classes of which there may be objects
        self.members: list[tuple[Module, type, ast.stmt]] = []
        for origin, name in sorted(roots):
            self.reach(module_named(origin), name)
        while wanted := [
            (module, member)
            for module, owner, member in self.members
            if member not in self.kept and self.is_used(owner, member)
        ]:
            for module, member in wanted:
                self.keep(module, member)

    def is_used(self, owner: type, member: ast.stmt) -> bool:
        return any(
            ((name in self.attributes or name.startswith("__")) and definer(kind, name) is owner)
            or name in self.inherited
            for name in names_defined(member)
            for kind in self.made
            if owner in kind.__mro__
        )

    def reach(self, module: Module, name: str, made: bool = True) -> None:
        if name in module.external:
            self.imports.add(module.external[name])
        elif name in module.internal:
            origin, own_name = module.internal[name]
            if own_name != name:
                raise TypeError(f"portable code in {module.name} imports {own_name} as {name}")
            self.reach(module_named(origin), name, made)
        elif node := module.definitions.get(name):
            if made and isinstance(node, ast.ClassDef):
                self.made.add(getattr(module.loaded, name))
            if node in self.kept:
                return
            if self.names.setdefault(name, module.name) != module.name:
                raise TypeError(f"two portable definitions are called {name}")
            self.keep(module, node)
            if isinstance(node, ast.ClassDef):
                owner = getattr(module.loaded, name)
                self.members += [(module, owner, m) for m in node.body if not is_abstract(m)]

    def keep(self, module: Module, node: ast.stmt) -> None:
        self.kept.add(node)
        fragment = module.fragment(node)
        self.attributes |= fragment.attributes
        self.inherited |= fragment.inherited
        for name in sorted(fragment.names | fragment.mentions):
            self.reach(module, name, made=name in fragment.names)

    def library(self) -> Library:
        constants: list[str] = []
        classes: dict[str, str] = {}
        functions: dict[str, str] = {}
        for module in in_import_order(sorted(set(self.names.values()))):
            nodes = [n for n in dict.fromkeys(module.definitions.values()) if n in self.kept]
            blocks: list[str] = []
            for node in nodes:
                is_constant = isinstance(node, ast.Assign | ast.AnnAssign)
                (constants if is_constant else blocks).append(self.source(module, node))
            if blocks:
                has_class = any(isinstance(node, ast.ClassDef) for node in nodes)
                section = "\n\n\n".join([f"# ---- {module.title}", *blocks])
                (classes if has_class else functions)[module.name] = section
        # A class must follow its base, but a function reads best before its helpers.
        sections = classes | dict(reversed(functions.items()))
        return Library(import_lines(self.imports), constants, sections, self.names)

    def source(self, module: Module, node: ast.stmt) -> str:
        text, previous = module.fragment(node).source, None
        if isinstance(node, ast.ClassDef):
            for member in (member for member in node.body if member in self.kept):
                is_method = isinstance(member, ast.FunctionDef)
                apart = is_method if previous else ast.get_docstring(node)
                text += ("\n\n" if apart else "\n") + module.fragment(member).source
                previous = member
            text += "" if previous or ast.get_docstring(node) else "\n    pass"
        return text


def definer(kind: type, name: str) -> type | None:
    """The class whose member an object of this kind finds under the name."""
    return next((base for base in kind.__mro__ if name in vars(base)), None)


def import_lines(imports: set[tuple[str, str]]) -> str:
    """The standard library's imports, then the others, with one line for each module."""
    standard: list[str] = []
    others: list[str] = []
    for origin, pairs in groupby(sorted(imports), key=lambda pair: pair[0]):
        names = [name for _, name in pairs]
        for listed in [", ".join(names)] if origin else names:
            is_standard = (origin or listed).split()[0].split(".")[0] in sys.stdlib_module_names
            line = f"from {origin} import {listed}" if origin else f"import {listed}"
            (standard if is_standard else others).append(line)
    return "\n".join([*standard, "", *others]).strip()


def in_import_order(names: list[str]) -> list[Module]:
    seen: set[str] = set()
    ordered = []

    def visit(name: str) -> None:
        if name not in seen:
            seen.add(name)
            module = module_named(name)
            for origin, _ in module.internal.values():
                visit(origin)
            ordered.append(module)

    for name in names:
        visit(name)
    return [module for module in ordered if module.name in names]
