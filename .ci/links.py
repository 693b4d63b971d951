#!/usr/bin/env python3
"""Checks that each relative link in these Markdown files leads to a file, and to its heading.

usage: links.py FILE...
"""

import re
import sys
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from urllib.parse import unquote, urlsplit

from markdown_it import MarkdownIt

MARKDOWN = MarkdownIt("commonmark").enable("table")


def anchors(page: Path) -> Iterator[str]:
    """The names that GitHub gives to a page's headings."""
    tokens = MARKDOWN.parse(page.read_text(encoding="utf-8"))
    seen: Counter[str] = Counter()
    for opening, heading in zip(tokens, tokens[1:]):
        if opening.type == "heading_open":
            text = "".join(part.content for part in heading.children or [])
            name = re.sub(r"[^\w\- ]", "", text.lower()).replace(" ", "-")
            yield f"{name}-{seen[name]}" if seen[name] else name
            seen[name] += 1


def links(page: Path) -> Iterator[str]:
    for token in MARKDOWN.parse(page.read_text(encoding="utf-8")):
        for part in token.children or []:
            if target := part.attrs.get("href") or part.attrs.get("src"):
                yield str(target)


def faults(page: Path) -> Iterator[str]:
    for link in links(page):
        url = urlsplit(link)
        if url.scheme:
            continue
        target = page.parent / unquote(url.path) if url.path else page
        if not target.exists():
            yield f"{page}: {link}: no such file"
        elif url.fragment and unquote(url.fragment) not in anchors(target):
            yield f"{page}: {link}: no such heading"


if __name__ == "__main__":
    # A page that is linked into a crate, for its samples, has its links from where it really is.
    pages = [page for page in map(Path, sys.argv[1:]) if not page.is_symlink()]
    sys.exit("\n".join(fault for page in pages for fault in faults(page)) or 0)
