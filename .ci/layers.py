#!/usr/bin/env python3
"""Fails if modules of a crate import each other, directly or by way of others.

Usage: layers.py SRC...      Prints each crate's top modules in layers, lowest first.

A folder counts as one module among its siblings, and its own files are checked in the same way.
Re-exports lead to the module that defines the item. Test modules may import anything.
"""

import re
import sys
from collections import defaultdict
from collections.abc import Iterator
from graphlib import CycleError, TopologicalSorter
from pathlib import Path

Name = tuple[str, ...]

# Modules for tests, and those that are borrowed from another crate's folder.
SKIPPED_MODULE = re.compile(
    r"#\[(?:cfg\((?:all\()?test\b|path )[^\n]*\n(?:pub\S* )?mod \w+(?:;| \{.*?\n\})", re.DOTALL
)
USE = re.compile(r"^ *(pub\S* )?use ([^;]+);", re.MULTILINE)
INNERMOST_BRACES = re.compile(r"([\w:]*)\{([^{}]*)\}")
PATH = re.compile(r"(?<![\w:])\w+(?:::\w+)+")


def read(folder: Path, name: Name = ()) -> Iterator[tuple[Name, str]]:
    """Each module with its code, less comments and tests."""
    place = folder.joinpath(*name)
    files = [place / "lib.rs", place / "main.rs", place / "mod.rs", place.with_suffix(".rs")]
    code = next(file for file in files if file.exists()).read_text()
    code = SKIPPED_MODULE.sub("", re.sub(r"(?m)(^|\s)//.*", "", code))
    yield name, code
    for child in re.findall(r"(?m)^(?:pub\S* )?mod (\w+);", code):
        yield from read(folder, (*name, child))


def expand(tree: str) -> list[str]:
    """The paths in a `use` tree, such as `a::{b, c::{d, e as f}}`."""

    def flatten(match: re.Match[str]) -> str:
        return ",".join(match[1] + part.strip() for part in match[2].split(",") if part.strip())

    while "{" in tree:
        tree = INNERMOST_BRACES.sub(flatten, tree)
    return [path.strip() for path in tree.split(",")]


class Crate:
    def __init__(self, folder: Path) -> None:
        self.code = dict(read(folder))
        # Where each name that a module brings into scope comes from.
        self.aliases: dict[Name, Name] = {}
        for module, code in self.code.items():
            for _, tree in USE.findall(code):
                for path in expand(tree):
                    source, _, alias = path.removesuffix("::self").partition(" as ")
                    if target := self.absolute(module, source):
                        self.aliases[(*module, alias or target[-1])] = target

    def absolute(self, module: Name, path: str) -> Name | None:
        """`None` for a path into another crate."""
        first, *rest = path.split("::")
        if first == "crate":
            return tuple(rest)
        if first == "super":
            return self.absolute(
                module[:-1], "::".join(rest if "super" in rest else ["self", *rest])
            )
        if first == "self":
            return (*module, *rest)
        return (*module, first, *rest) if (*module, first) in self.code else None

    def home(self, item: Name) -> Name:
        """The module that defines it."""
        depth = max(n for n in range(len(item) + 1) if item[:n] in self.code)
        alias = self.aliases.get(item[: depth + 1]) if depth < len(item) else None
        return self.home(alias) if alias else item[:depth]

    def imports(self, module: Name) -> Iterator[Name]:
        code = self.code[module]
        used = [path for public, tree in USE.findall(code) if not public for path in expand(tree)]
        for path in used + PATH.findall(USE.sub("", code)):
            if item := self.absolute(module, path.partition(" as ")[0]):
                yield self.home(item)

    def graphs(self) -> dict[Name, dict[str, set[str]]]:
        """For each folder, what each of its members imports among the others."""
        graphs: dict[Name, dict[str, set[str]]] = defaultdict(lambda: defaultdict(set))
        for module in self.code:
            for imported in set(self.imports(module)) - {module}:
                ours, theirs = (*module, "mod.rs"), (*imported, "mod.rs")
                depth = next(n for n, part in enumerate(ours) if part != theirs[n])
                graphs[module[:depth]][ours[depth]].add(theirs[depth])
        return graphs


def layers(graph: dict[str, set[str]]) -> Iterator[list[str]]:
    sorter = TopologicalSorter(graph)
    sorter.prepare()
    while layer := sorted(sorter.get_ready()):
        yield layer
        sorter.done(*layer)


def main(folders: list[str]) -> None:
    faults = []
    for folder in folders:
        for parent, graph in Crate(Path(folder)).graphs().items():
            try:
                order = " < ".join(", ".join(layer) for layer in layers(graph))
            except CycleError as error:
                cycle = " imports ".join(reversed(error.args[1]))
                faults.append(f"{Path(folder, *parent)}: {cycle}")
            else:
                if not parent:
                    print(f"{folder}: {order}")
    sys.exit("\n".join(faults) or None)


if __name__ == "__main__":
    main(sys.argv[1:])
