#!/usr/bin/env python3
"""Puts Markdown from standard input into a section of docs/benchmarks/front-ends.md.

Usage: SCRIPT | section.py NAME
The section lies between `<!-- begin NAME ... -->` and `<!-- end NAME -->`.
"""

import re
import sys
from pathlib import Path

PAGE = Path(__file__).resolve().parents[2] / "docs" / "benchmarks" / "front-ends.md"


def main() -> str | None:
    if len(sys.argv) != 2:
        return __doc__
    name, body = sys.argv[1], sys.stdin.buffer.read().decode().strip()
    if not body:
        return f"nothing came on standard input, so the section {name} is left as it was"
    page, marker = PAGE.read_text(encoding="utf-8"), re.escape(name)
    section = re.search(f"<!-- begin {marker} .*?-->(.*?)<!-- end {marker} -->", page, re.DOTALL)
    if not section:
        return f"{PAGE} lacks <!-- begin {name} --> and <!-- end {name} -->"
    page = f"{page[: section.start(1)]}\n\n{body}\n\n{page[section.end(1) :]}"
    PAGE.write_text(page, encoding="utf-8")
    return None


if __name__ == "__main__":
    sys.exit(main())
