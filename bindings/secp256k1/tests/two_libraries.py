"""Makes one call in two libraries, with its arguments and with spoilt ones, and compares the effects."""

import ctypes as c
import os
import pickle
import random
import resource
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

P = 2**256 - 2**32 - 977
N = 0xFFFFFFFFFFFFFFFFFFFFFFFFFFFFFFFEBAAEDCE6AF48A03BBFD25E8CD0364141
EDGES = [
    n.to_bytes(32) for n in (0, 1, 2, N // 2, N // 2 + 1, N - 1, N, N + 1, P - 1, P, 2**256 - 1)
]
# What outputs hold before a call, and what follows every buffer.
FILL = b"\xa5"
GUARD = FILL * 16

# The functions that later versions removed, and those that replace them.
RENAMED = {
    "ec_privkey_negate": "ec_seckey_negate",
    "ec_privkey_tweak_add": "ec_seckey_tweak_add",
    "ec_privkey_tweak_mul": "ec_seckey_tweak_mul",
    "schnorrsig_sign": "schnorrsig_sign32",
    "context_no_precomp": "context_static",
}

ZEROED_KEY = ("!secp256k1_fe_is_zero(&ge->x)", 1)

Reporter = c.CFUNCTYPE(None, c.c_char_p, c.c_void_p)


def symbol_name(name: str) -> str:
    return name if name.endswith("_lax") else f"secp256k1_{name}"


class Library:
    """A loaded library, with a context whose callbacks return and leave a line in `log`."""

    def __init__(self, path: str) -> None:
        self.dll = c.CDLL(path)
        self.used: set[str] = set()
        self.log: list[object] = []
        self.reporter = Reporter(lambda message, data: self.log.append((message.decode(), data)))
        self.context = self.call("context_create", 1, result=c.c_void_p)
        self.call("context_set_illegal_callback", self.context, self.reporter, 1)
        self.call("context_set_error_callback", self.context, self.reporter, 2)

    def find(self, name: str) -> str:
        self.used.add(symbol_name(name))
        return symbol_name(name if hasattr(self.dll, symbol_name(name)) else RENAMED[name])

    def variable(self, name: str) -> int:
        return c.c_void_p.in_dll(self.dll, self.find(name)).value or 0

    def call(self, name: str, *args: Any, result: Any = c.c_int) -> Any:
        """A name with a star is a variable that points to a function. Integers fill a register."""
        if name.startswith("*"):
            function: Any = c.CFUNCTYPE(result)(self.variable(name[1:]))
            function.argtypes = None
        else:
            function = self.dll[self.find(name)]
            function.restype = result
        return function(*(c.c_int64(arg) if isinstance(arg, int) else arg for arg in args))


@dataclass(frozen=True)
class Memory:
    """A pointer to bytes. Unlike plain `bytes`, its content is never spoilt."""

    data: bytes
    may_be_null: bool = True


class Parsed(Memory):
    """A struct that the library filled. All zeros, or a wrong magic, is the only defined damage."""


class Same(int):
    """The pointer that is passed as the argument of this number."""


class Length(int):
    """The length of an array. It may be spoilt only downwards."""


@dataclass(frozen=True)
class Choice:
    """The first value is the valid one, and the others take its place in turn."""

    values: Sequence[Any]


@dataclass(frozen=True)
class Variable:
    """The pointer in one of the library's variables."""

    name: str


@dataclass(frozen=True)
class Callback:
    """A function of the caller. `body` takes its arguments, and gives its result and a log line."""

    prototype: Any
    body: Callable[..., tuple[Any, object]]


@dataclass(frozen=True)
class Record:
    """A pointer to a struct of pointer-sized fields. Bytes are stored in place."""

    fields: Sequence[Any]


CONTEXT = object()
STATIC = Variable("context_static")
# The sizes of the structs that start with a magic.
MAGIC_SIZES = {36, 68, 101, 132, 133, 197}


def out(size: int) -> Memory:
    return Memory(FILL * size)


def spoilt(arg: Any, rng: random.Random) -> Iterator[Any]:
    """Other values for an argument: mutated, at an edge, or illegal."""
    if arg is CONTEXT:
        yield STATIC
    elif isinstance(arg, Choice):
        yield from arg.values[1:]
        yield from spoilt(arg.values[0], rng)
    elif isinstance(arg, Length):
        yield from {0, max(arg - 1, 0), rng.randint(0, arg)} - {arg}
    elif isinstance(arg, Memory):
        if arg.may_be_null:
            yield None
        if isinstance(arg, Parsed):
            yield replace(arg, data=bytes(len(arg.data)))
            if len(arg.data) in MAGIC_SIZES:
                yield replace(arg, data=flipped(arg.data, rng.randrange(32)))
    elif isinstance(arg, bytes):
        yield None
        yield bytes(len(arg))
        for bits in [8, 8 * len(arg), 8 * len(arg)] if arg else []:
            yield flipped(arg, rng.randrange(bits))
        for end in range(len(arg), 31, -32):
            for edge in rng.sample(EDGES, 3):
                yield arg[: end - 32] + edge + arg[end:]
    elif isinstance(arg, list):
        yield None
        if arg:
            at = rng.randrange(len(arg))
            for item in spoilt(arg[at], rng):
                yield [*arg[:at], item, *arg[at + 1 :]]
    elif isinstance(arg, Callback | Variable | Record):
        yield None


def flipped(data: bytes, bit: int) -> bytes:
    return (int.from_bytes(data, "little") ^ 1 << bit).to_bytes(len(data), "little")


@dataclass
class Effects:
    result: int | None = None
    # What each argument points to afterwards.
    after: list[Any] = field(default_factory=list)
    log: list[object] = field(default_factory=list)
    # What an aborted process printed.
    last_words: str | None = None


class Frame:
    """The memory of one call."""

    def __init__(self, library: Library) -> None:
        self.library = library
        self.alive: list[object] = []

    def place(self, arg: Any) -> tuple[int, Callable[[], Any]]:
        """The argument's value, and how to read what it points to."""
        if isinstance(arg, Choice):
            return self.place(arg.values[0])
        if isinstance(arg, bytes | Memory):
            data = arg if isinstance(arg, bytes) else arg.data
            buffer = c.create_string_buffer(data + GUARD, len(data + GUARD))

            def read() -> bytes:
                assert buffer.raw.endswith(GUARD), "a write past the end"
                return buffer.raw[: len(data)]

            return c.addressof(buffer), read
        if isinstance(arg, list):
            items = [self.place(item) for item in arg]
            array = (c.c_size_t * len(items))(*(address for address, _ in items))
            readers = dict(items)
            return c.addressof(array), lambda: [readers[address]() for address in array]
        if isinstance(arg, Record):
            parts = [self.field(part) for part in arg.fields]
            address, keep = self.place(b"".join(parts))
            self.alive.append(keep)
            return address, lambda: None
        return self.value(arg), lambda: None

    def field(self, part: Any) -> bytes:
        if isinstance(part, bytes):
            return part
        address, keep = self.place(part)
        self.alive.append(keep)
        return address.to_bytes(8, "little")

    def value(self, arg: Any) -> int:
        if isinstance(arg, Callback):

            def logged(*args: Any) -> Any:
                result, line = arg.body(*args)
                self.library.log.append(line)
                return result

            function = arg.prototype(logged)
            self.alive.append(function)
            return c.cast(function, c.c_void_p).value or 0
        if isinstance(arg, Variable):
            return self.library.variable(arg.name)
        return int(self.library.context if arg is CONTEXT else arg or 0)


def run(library: Library, name: str, args: Sequence[Any]) -> Effects:
    frame = Frame(library)
    placed = [frame.place(arg) for arg in args]
    values = [placed[arg if isinstance(arg, Same) else i][0] for i, arg in enumerate(args)]
    library.log.clear()
    result = library.call(name, *values)
    return Effects(result, [read() for _, read in placed], list(library.log))


def in_child(work: Callable[[], Any]) -> Any:
    """The result of work that may abort, or else `Effects` with the signal and the message."""
    reader, writer = os.pipe()
    child = os.fork()
    if child == 0:
        try:
            resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
            os.dup2(writer, 2)
            os.write(writer, pickle.dumps(work()))
            os._exit(0)
        finally:
            os._exit(1)
    os.close(writer)
    with os.fdopen(reader, "rb") as pipe:
        written = pipe.read()
    status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    assert status != 1, "the test itself failed in the child"
    return Effects(status, last_words=written.decode()) if status else pickle.loads(written)


class Pair:
    """Our library beside the real one."""

    def __init__(self, ours: Library, real: Library, seed: int) -> None:
        self.ours, self.real = ours, real
        self.rng = random.Random(seed)
        # A fork is slow, so each function meets the static context once.
        self.met_static: set[str] = set()
        self.calls = 0

    def bytes(self, size: int = 32) -> bytes:
        return self.rng.randbytes(size)

    def both(self, work: Callable[[Library], Any], *, may_abort: bool = False) -> Any:
        """Runs `work` on each library, and gives the result that they agree on."""
        ours, real = (
            in_child(lambda: work(library)) if may_abort else work(library)
            for library in (self.ours, self.real)
        )
        assert ours == real
        return real

    def compare(self, name: str, args: Sequence[Any]) -> Effects:
        self.calls += 1
        ours, real = (
            in_child(lambda: run(library, name, args))
            if args[0] is STATIC
            else run(library, name, args)
            for library in (self.ours, self.real)
        )
        assert ours == real or is_known_difference(name, ours, real), (name, args, ours, real)
        return real

    def check(self, name: str, *args: Any, result: int | None = 1) -> list[Any]:
        """Compares a valid call, each spoilt argument, and some pairs of them, which show the order
        of the checks. Gives what the valid call's arguments point to afterwards."""
        valid = self.compare(name, args)
        assert result in (None, valid.result), (name, args, valid)
        changes = [(i, other) for i, arg in enumerate(args) for other in spoilt(arg, self.rng)]
        if name in self.met_static:
            changes = [change for change in changes if change[1] is not STATIC]
        self.met_static.add(name)
        pairs = [self.rng.choices(changes, k=2) for _ in changes[::2]]
        for some in [[change] for change in changes] + pairs:
            self.compare(name, [dict(some).get(i, arg) for i, arg in enumerate(args)])
        return valid.after

    def make(self, name: str, size: int, *args: Any) -> Parsed:
        """Checks a function whose one output follows the context, and gives that output."""
        return Parsed(self.check(name, CONTEXT, out(size), *args)[1])

    def quickly(self, name: str, size: int, *args: Any) -> Parsed:
        """As `make`, with the valid call alone."""
        effects = self.compare(name, [CONTEXT, out(size), *args])
        assert effects.result == 1
        return Parsed(effects.after[1])


def is_known_difference(name: str, ours: Effects, real: Effects) -> bool:
    """The differences that docs/c.md lists. All follow an illegal callback that returned."""
    if ZEROED_KEY not in real.log:
        return False
    if name in ("ec_pubkey_sort", "silentpayments_sender_create_outputs"):
        # It runs once for each comparison, and the two sorts compare different pairs.
        return replace(ours, log=ours.log[:1]) == replace(real, log=real.log[:1])
    # libsecp256k1 goes on with the zeros, and may even report success.
    goes_on = name in ("ecdh", "ec_pubkey_combine")
    return goes_on and ours.result == 0 and ours.log == real.log[: len(ours.log)] != []
