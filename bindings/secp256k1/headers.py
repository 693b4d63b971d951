#!/usr/bin/env python3
"""Writes the C headers from the public items of src/ and their comments: headers.py FOLDER"""

import re
import sys
import textwrap
from collections.abc import Iterator
from pathlib import Path

SOURCE = Path(__file__).parent / "src"

# Each header's own includes, and its sources. The first source introduces it.
HEADERS = {
    "secp256k1": ([], ["context", "keys", "ecdsa", "legacy"]),
    "secp256k1_preallocated": (["secp256k1"], ["preallocated"]),
    "secp256k1_recovery": (["secp256k1"], ["recovery"]),
    "secp256k1_ecdh": (["secp256k1"], ["ecdh"]),
    "secp256k1_extrakeys": (["secp256k1"], ["extrakeys"]),
    "secp256k1_schnorrsig": (["secp256k1_extrakeys"], ["schnorrsig"]),
    "secp256k1_ellswift": (["secp256k1"], ["ellswift"]),
    "secp256k1_musig": (
        ["secp256k1_extrakeys"],
        ["musig/mod", "musig/keys", "musig/nonces", "musig/session"],
    ),
    "secp256k1_silentpayments": (
        ["secp256k1_extrakeys"],
        [f"silentpayments/{name}" for name in ["mod", "send", "labels", "scan"]],
    ),
    "secp256k1_koblitz": (["secp256k1_extrakeys"], ["batch"]),
}

CONTRACT = """koblitz's drop-in for libsecp256k1 0.8.0: contexts, keys and ECDSA.

Functions return 1 for success and 0 for failure, unless they say otherwise. The context comes
first, then outputs, then inputs. Secret keys, tweaks and hashes are 32 big-endian bytes.

A pointer must be valid for its type, or for the number of bytes in its name or its length argument.
None is kept after the call. NULL is illegal unless the function allows it. An illegal argument runs
the context's illegal callback, which by default aborts the program. Callbacks must not throw.

Structs that hold only `data` are opaque. They may be copied, and their layout is libsecp256k1's
on little-endian CPUs. To store or send one, serialise it."""

# What Rust cannot express.
MACROS = {
    "secp256k1": """#include <stddef.h>
#include <stdint.h>

#ifndef SECP256K1_API
#define SECP256K1_API extern
#endif

#if defined(__GNUC__)
#define SECP256K1_WARN_UNUSED_RESULT __attribute__((__warn_unused_result__))
#else
#define SECP256K1_WARN_UNUSED_RESULT
#endif

/* For other projects' headers that build on this one. */
#define SECP256K1_ARG_NONNULL(position)
#define SECP256K1_DEPRECATED(message)""",
    "secp256k1_schnorrsig": """#define SECP256K1_SCHNORRSIG_EXTRAPARAMS_INIT \\
    {SECP256K1_SCHNORRSIG_EXTRAPARAMS_MAGIC, NULL, NULL}""",
}

PRIMITIVES = {
    "c_char": "char",
    "c_int": "int",
    "c_uint": "unsigned int",
    "c_void": "void",
    "u8": "unsigned char",
    "u32": "uint32_t",
    "u64": "uint64_t",
    "usize": "size_t",
}

# A public item at the start of a line, after its comment and attributes.
ITEM = re.compile(
    r"^(?P<comment>(?:///.*\n)*)(?P<attributes>(?:#\[.*\n)*)pub (?:"
    r"const (?P<constant>\w+): .+ = (?P<value>.+);"
    r"|static (?P<static>\w+): (?P<static_type>.+?) ="
    r"|struct (?P<struct>\w+).* \{\n(?P<fields>(?: .*\n)*)\}"
    r'|(?:extern "C" fn (?P<function>\w+)(?:<.*?>)?|type (?P<alias>\w+) =\s*Option<\s*extern "C" fn)'
    r"\((?P<parameters>[^)]*)\)(?: -> (?P<result>\w+(?:<[^>]*>)?))?)",
    re.MULTILINE,
)
ARRAY = re.compile(r"\[(\w+); (\d+)\]")


def c_type(rust: str) -> str:
    """The text that goes before a name. A pointer to an array points at its first element."""
    rust = re.sub(r"'\w+, ", "", rust)
    if pointer := re.fullmatch(r"(In|Out)<(.+)>", rust):
        target = c_type(pointer[2])
        if pointer[1] == "Out":
            return f"{target}*"
        return f"{target}const *" if target.endswith("*") else f"const {target}*"
    if array := ARRAY.fullmatch(rust):
        return c_type(array[1])
    return PRIMITIVES.get(rust, "secp256k1" + re.sub("([A-Z])", r"_\1", rust).lower()) + " "


def comment(text: str, indent: str = "") -> str:
    paragraphs = [textwrap.wrap(part, 94 - len(indent)) for part in text.strip().split("\n\n")]
    lines = "\n\n".join("\n".join(lines) for lines in paragraphs).splitlines()
    if not lines:
        return ""
    rest = "".join(f"\n{indent} * {line}".rstrip() for line in lines[1:])
    return f"{indent}/* {lines[0]}{rest} */\n"


def without_markers(rust_comment: str) -> str:
    return re.sub(r"(?m)^ *//[/!] ?", "", rust_comment)


def struct(item: re.Match[str]) -> str:
    name = c_type(item["struct"]).strip()
    if "repr(C)" not in item["attributes"]:
        return f"typedef struct {name}_struct {name};"
    body = ""
    for note, field, rust in re.findall(r"((?: *///.*\n)*) *pub (\w+): (.+),", item["fields"]):
        length = f"[{array[2]}]" if (array := ARRAY.fullmatch(rust)) else ""
        body += f"{comment(without_markers(note), '    ')}    {c_type(rust)}{field}{length};\n"
    return f"typedef struct {name} {{\n{body}}} {name};"


def function(item: re.Match[str]) -> str:
    found = re.findall(r"_?(\w+): ((?:'\w+, |[^,])+)", item["parameters"])
    parameters = ",".join(f"\n    {c_type(rust.strip())}{name}" for name, rust in found) or "void"
    result = c_type(item["result"] or "c_void")
    if item["alias"]:
        return f"typedef {result}(*{c_type(item['alias']).strip()})({parameters});"
    warning = "SECP256K1_WARN_UNUSED_RESULT " if "must_use" in item["attributes"] else ""
    return f"SECP256K1_API {warning}{result}{item['function']}({parameters});"


def declarations(source: str) -> Iterator[str]:
    for item in ITEM.finditer(source):
        if "doc(hidden)" in item["attributes"]:
            continue
        if item["constant"]:
            text = (
                f"#define {item['constant']} {item['value'].translate(str.maketrans('[]', '{}'))}"
            )
        elif item["static"]:
            kind = c_type(item["static_type"])
            kind = f"{kind}const " if kind.endswith("*") else f"const {kind}"
            text = f"SECP256K1_API {kind}{item['static']};"
        else:
            text = struct(item) if item["struct"] else function(item)
        gap = "" if item["constant"] and source[item.start() - 2] == ";" else "\n"
        yield f"{gap}{comment(without_markers(item['comment']))}{text}\n"


def header(name: str) -> str:
    includes, files = HEADERS[name]
    sources = [(SOURCE / f"{file}.rs").read_text() for file in files]
    about = without_markers(sources[0].partition("\n\n")[0]) if includes else CONTRACT
    opening = [f'#include "{include}.h"' for include in includes]
    opening += [MACROS[name]] if name in MACROS else []
    guard = f"{name.upper()}_H"
    return (
        comment(f"{about}\n\nGenerated by `make headers`. Do not edit.")
        + f"#ifndef {guard}\n#define {guard}\n\n"
        + "\n\n".join(opening)
        + '\n\n#ifdef __cplusplus\nextern "C" {\n#endif\n'
        + "".join(text for source in sources for text in declarations(source))
        + "\n#ifdef __cplusplus\n}\n#endif\n\n#endif\n"
    )


if __name__ == "__main__":
    for header_name in HEADERS:
        Path(sys.argv[1], f"{header_name}.h").write_text(header(header_name))
