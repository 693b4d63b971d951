"""What a call leaves on its stack must not depend on its secrets."""

import ctypes as c
import subprocess
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import flows
import pytest
from two_libraries import CONTEXT, FILL, Frame, Pair, Parsed, Variable, out

SIZE = 64 << 10
Runner = Callable[[str, list[int], bytes], bytes]


@pytest.fixture(scope="module")
def on_stack(pair: Pair, tmp_path_factory: pytest.TempPathFactory) -> Runner:
    """Makes a call on a stack that is full of one byte, and gives the stack."""
    helper, source = (
        tmp_path_factory.mktemp("stack") / "stack.so",
        Path(__file__).with_name("stack.c"),
    )
    subprocess.run(["cc", "-shared", "-fPIC", "-O1", source, "-o", helper], check=True)
    call_on, stack = c.CDLL(str(helper)).call_on, c.create_string_buffer(SIZE)

    def run(name: str, values: list[int], fill: bytes) -> bytes:
        stack.raw = fill * SIZE
        function = pair.ours.dll[f"secp256k1_{name}"]
        assert call_on(stack, c.c_size_t(SIZE), function, (c.c_size_t * 10)(*values)), name
        return stack.raw

    return run


def secret_calls(t: Pair) -> Iterator[list[Any]]:
    """Every call that takes a secret, with new inputs each time, and without its context."""
    secret, other = t.bytes(), t.bytes()
    key, keypair = flows.public_key(t, secret), t.quickly("keypair_create", 96, secret)
    yield ["context_randomize", secret]
    yield ["context_preallocated_clone", out(256)]
    yield from ([f"ec_seckey_{name}", secret] for name in ["verify", "negate"])
    yield from ([f"ec_seckey_tweak_{name}", secret, other] for name in ["add", "mul"])
    yield from (
        [f"{name}_create", out(96), secret, None] for name in ["ec_pubkey", "keypair", "ellswift"]
    )
    yield ["ec_pubkey_tweak_mul", key, other]
    yield ["keypair_sec", out(32), keypair]
    yield ["keypair_xonly_tweak_add", keypair, other]
    yield from ([name, out(65), other, secret] for name in ["ecdsa_sign", "ecdsa_sign_recoverable"])
    yield ["schnorrsig_sign32", out(64), other, keypair, t.bytes()]
    yield ["schnorrsig_sign_custom", out(64), other, 32, keypair]
    yield ["ecdh", out(32), key, other]
    bip324 = Variable("ellswift_xdh_hash_function_bip324")
    yield ["ellswift_xdh", out(32), t.bytes(64), t.bytes(64), secret, 0, bip324]

    cache = t.compare("musig_pubkey_agg", [CONTEXT, None, out(197), [key], 1]).after[2]
    inputs = [out(132), out(132), t.bytes(), secret, key, other, cache, None]
    _, secnonce, pubnonce, *_ = t.compare("musig_nonce_gen", [CONTEXT, *inputs]).after
    yield ["musig_nonce_gen", *inputs]
    yield ["musig_nonce_gen_counter", out(132), out(132), 1, keypair]
    aggnonce = t.quickly("musig_nonce_agg", 132, [pubnonce], 1)
    session = t.quickly("musig_nonce_process", 133, aggnonce, other, cache)
    yield ["musig_partial_sign", out(36), secnonce, keypair, cache, session]

    prefix, outpoint = "silentpayments_recipient", t.bytes(36)
    yield [f"{prefix}_label_create", out(68), out(32), secret, 1]
    send = [[out(64)], flows.recipients([(key, key)]), 1, outpoint, [keypair], 1, None, 0]
    yield ["silentpayments_sender_create_outputs", *send]
    output = Parsed(t.compare("silentpayments_sender_create_outputs", [CONTEXT, *send]).after[1][0])
    inputs = [outpoint, [flows.x_only(t, key)], 1, None, 0]
    summary = t.quickly(f"{prefix}_prevouts_summary_create", 101, *inputs)
    yield [f"{prefix}_scan_outputs", [out(168)], out(4), [output], 1, secret, summary, key]


def test_no_secret_stays_on_the_stack(pair: Pair, on_stack: Runner) -> None:
    arena, leaks = c.create_string_buffer(10 * 256), []
    for calls in zip(secret_calls(pair), secret_calls(pair)):
        stacks = []
        for name, *args in calls:
            frame = Frame(pair.ours)
            placed = [frame.place(arg) for arg in [CONTEXT, *args]]
            values = [value for value, _ in placed]
            # Both calls get the same addresses.
            for i, (value, read) in enumerate(placed):
                if (data := read()) is not None:
                    size = len(data) * (8 if isinstance(data, list) else 1)
                    values[i] = c.memmove(c.addressof(arena) + 256 * i, value, size)
            stacks.append(on_stack(name, values, FILL))
        if depths := [SIZE - i for i in range(SIZE) if stacks[0][i] != stacks[1][i]]:
            leaks.append((name, min(depths), max(depths)))
        assert len(stacks[0].lstrip(FILL)) < 16 << 10, name
    assert not leaks


def test_a_context_takes_nothing_from_the_stack(pair: Pair, on_stack: Runner) -> None:
    room, contexts = (c.c_longdouble * 16)(), set()
    for fill in [b"a", b"b"]:
        on_stack("context_preallocated_create", [c.addressof(room), 1], fill)
        contexts.add(bytes(room))
    assert len(contexts) == 1
    pair.ours.call("context_randomize", room, pair.bytes())
    pair.ours.call("context_preallocated_destroy", room)
    assert not any(bytes(room))
