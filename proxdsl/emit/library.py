"""Copies the definitions that an emitted module reaches out of the package's own source.

A class keeps only the members whose names the copied code uses, and annotations are dropped.
"""

from __future__ import annotations

import ast
import importlib
import inspect
from collections.abc import Iterable, Iterator
from functools import cache, lru_cache
from typing import NamedTuple

NAMESPACES = {"np", "xp", "math", "sparse", "itertools"}


class Fragment(NamedTuple):
    """A function, a constant, or the head or one member of a class."""

    source: str
    names: frozenset[str]
    attributes: frozenset[str]


class Module:
    def __init__(self, name: str) -> None:
        self.name, source = name, inspect.getsource(importlib.import_module(name))
        self.lines = [line.encode() for line in source.splitlines()]
        tree = ast.parse(source)
        self.title = (ast.get_docstring(tree) or name).splitlines()[0]
        self.definitions: dict[str, ast.stmt] = {}
        self.internal: dict[str, tuple[str, str]] = {}
        self.external: dict[str, str] = {}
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
                lead = f"from {origin} " if origin else ""
                self.external[alias.asname or alias.name] = f"{lead}import {ast.unparse(alias)}"

    @cache  # noqa: B019  (modules live as long as the process)
    def fragment(self, node: ast.stmt) -> Fragment:
        if isinstance(node, ast.ClassDef):
            last = node.body[0].end_lineno if ast.get_docstring(node) else node.body[0].lineno - 1
            head = b"\n".join(self.lines[node.lineno - 1 : last]).decode().rstrip()
            return Fragment(head, frozenset(map(ast.unparse, node.bases)), frozenset())
        decorators = [d for d in getattr(node, "decorator_list", []) if not is_compilable(d)]
        first = min(item.lineno for item in (node, *decorators))
        lines = self.lines[first - 1 : node.end_lineno]
        for start, end in sorted(annotation_ranges(node, self.lines), reverse=True):
            (top, left), (bottom, right) = start, end
            joined = lines[top - first][:left] + lines[bottom - first][right:]
            lines[top - first : bottom - first + 1] = [joined]
        nodes = list(executed(node))
        attributes = (
            item.attr
            for item in nodes
            if isinstance(item, ast.Attribute) and getattr(item.value, "id", "") not in NAMESPACES
        )
        names = {item.id for item in nodes if isinstance(item, ast.Name)}
        local = {item.arg for item in nodes if isinstance(item, ast.arg)}
        local |= {i.id for i in nodes if isinstance(i, ast.Name) and isinstance(i.ctx, ast.Store)}
        source = "\n".join(line.decode().partition("  # type:")[0] for line in lines)
        return Fragment(source, frozenset(names - local), frozenset(attributes))


module_named = cache(Module)


def is_compilable(decorator: ast.AST) -> bool:
    return getattr(decorator, "id", "") == "compilable"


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
                if isinstance(child, ast.AST) and not is_compilable(child):
                    yield from executed(child)


Place = tuple[int, int]


def annotation_ranges(node: ast.AST, lines: list[bytes]) -> Iterator[tuple[Place, Place]]:
    def end_of(item: ast.expr) -> Place:
        return item.end_lineno or 0, item.end_col_offset or 0

    for item in ast.walk(node):
        if isinstance(item, ast.arg) and item.annotation:
            yield (item.lineno, item.col_offset + len(item.arg)), end_of(item.annotation)
        elif isinstance(item, ast.AnnAssign):
            yield end_of(item.target), end_of(item.annotation)
        elif isinstance(item, ast.FunctionDef) and item.returns:
            line = item.returns.lineno
            yield (line, lines[line - 1].rindex(b" ->")), end_of(item.returns)


class Library(NamedTuple):
    imports: list[str]
    constants: list[str]
    sections: dict[str, str]  # by module, each after those that it needs
    names: dict[str, str]  # the module of each name defined


@lru_cache(maxsize=256)
def collect(roots: frozenset[tuple[str, str]], attributes: frozenset[str]) -> Library:
    """The definitions reached from (module, name) pairs by code that also uses `attributes`."""
    return Collector(roots, attributes).library()


class Collector:
    def __init__(self, roots: Iterable[tuple[str, str]], attributes: Iterable[str]) -> None:
        self.attributes, self.imports = {"__init__", *attributes}, {"import numpy as np"}
        self.names: dict[str, str] = {}
        self.kept: set[ast.stmt] = set()
        self.members: list[tuple[Module, ast.stmt]] = []
        for origin, name in sorted(roots):
            self.reach(module_named(origin), name)
        while wanted := [
            (module, member)
            for module, member in self.members
            if member not in self.kept and self.attributes.intersection(names_defined(member))
        ]:
            for module, member in wanted:
                self.keep(module, member)

    def reach(self, module: Module, name: str) -> None:
        if name in module.external:
            self.imports.add(module.external[name])
        elif name in module.internal:
            origin, own_name = module.internal[name]
            self.reach(module_named(origin), own_name)
        elif (node := module.definitions.get(name)) and node not in self.kept:
            if self.names.setdefault(name, module.name) != module.name:
                raise TypeError(f"two portable definitions are called {name}")
            self.keep(module, node)
            if isinstance(node, ast.ClassDef):
                self.members += [(module, member) for member in node.body]

    def keep(self, module: Module, node: ast.stmt) -> None:
        self.kept.add(node)
        fragment = module.fragment(node)
        self.attributes |= fragment.attributes
        for name in sorted(fragment.names):
            self.reach(module, name)

    def library(self) -> Library:
        constants, sections = [], {}
        for module in in_import_order(sorted(set(self.names.values()))):
            nodes = [
                node for node in dict.fromkeys(module.definitions.values()) if node in self.kept
            ]
            constants += [module.fragment(n).source for n in nodes if isinstance(n, ast.Assign)]
            blocks = [self.source(module, n) for n in nodes if not isinstance(n, ast.Assign)]
            if blocks:
                sections[module.name] = "\n\n\n".join([f"# ---- {module.title}", *blocks])
        imports = sorted(self.imports, key=lambda line: ("numpy" in line, line[0] == "f", line))
        return Library(imports, constants, sections, self.names)

    def source(self, module: Module, node: ast.stmt) -> str:
        text, previous = module.fragment(node).source, None
        if isinstance(node, ast.ClassDef):
            for member in (member for member in node.body if member in self.kept):
                together = previous and not isinstance(member, ast.FunctionDef)
                text += ("\n" if together else "\n\n") + module.fragment(member).source
                previous = member
            text += "" if previous or ast.get_docstring(node) else "\n    pass"
        return text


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
