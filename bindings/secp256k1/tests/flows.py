"""A valid use of each of libsecp256k1's modules. The harness spoils the arguments on the way."""

import ctypes as c
from typing import Any

from two_libraries import (
    CONTEXT,
    EDGES,
    Callback,
    Choice,
    Length,
    Memory,
    N,
    Pair,
    Parsed,
    Record,
    Same,
    Variable,
    out,
)

COMPRESSED, UNCOMPRESSED = 0x102, 2
POINTER, SIZE = c.c_void_p, c.c_size_t


def size(value: int) -> Memory:
    return Memory(value.to_bytes(8, "little"))


def negated(secret: bytes) -> bytes:
    return (N - int.from_bytes(secret)).to_bytes(32)


def peek(address: int | None, length: int) -> bytes | None:
    return c.string_at(address, length) if address else None


def public_key(t: Pair, secret: bytes | None = None) -> Parsed:
    return t.quickly("ec_pubkey_create", 64, secret or t.bytes())


def x_only(t: Pair, key: Parsed) -> Parsed:
    return t.quickly("xonly_pubkey_from_pubkey", 64, None, key)


def serialized(t: Pair, key: Parsed, length: int = 33) -> bytes:
    flag = COMPRESSED if length == 33 else UNCOMPRESSED
    return t.quickly("ec_pubkey_serialize", length, size(length), key, flag).data


def keys(t: Pair) -> None:
    secret, tweak = t.bytes(), t.bytes()
    t.check("ec_seckey_verify", CONTEXT, secret)
    key = t.make("ec_pubkey_create", 64, secret)
    for length, flag in [(33, COMPRESSED), (65, UNCOMPRESSED)]:
        room = Choice([size(length), size(length - 1), size(80), size(0)])
        flags = Choice([flag, flag ^ 0x100, flag | 0x200, 0, 0x101, 0x103])
        written = t.check("ec_pubkey_serialize", CONTEXT, out(80), room, key, flags)[1][:length]
        tagged = [bytes([tag]) + written[1:] for tag in range(8)]
        t.make("ec_pubkey_parse", 64, Choice([written, *tagged]), Length(length))
    for prefix in ["ec_seckey", "ec_privkey"]:
        t.check(f"{prefix}_negate", CONTEXT, secret)
        for name in ["add", "mul"]:
            t.check(f"{prefix}_tweak_{name}", CONTEXT, secret, Choice([tweak, negated(secret)]))
    for name in ["add", "mul"]:
        t.check(f"ec_pubkey_tweak_{name}", CONTEXT, key, Choice([tweak, secret, negated(secret)]))
        t.compare(f"ec_seckey_tweak_{name}", [CONTEXT, secret, Same(1)])
    opposite = Parsed(t.check("ec_pubkey_negate", CONTEXT, key)[1])

    others = [public_key(t) for _ in range(t.rng.randint(1, 9))]
    t.check("ec_pubkey_cmp", CONTEXT, key, Choice([others[0], key, opposite]), result=None)
    many = [key, *others, opposite, key]
    t.check("ec_pubkey_sort", CONTEXT, many, Length(len(many)))
    t.make("ec_pubkey_combine", 64, many, Length(len(many)))
    t.make("ec_pubkey_combine", 64, Choice([[key, key], [key, opposite]]), Length(2))
    t.make("ec_pubkey_combine", 64, [key, opposite, key], Length(3))

    tag, message = t.bytes(t.rng.randrange(70)), t.bytes(t.rng.randrange(200))
    t.make("tagged_sha256", 32, tag, Length(len(tag)), message, Length(len(message)))
    t.check("context_randomize", CONTEXT, t.bytes())


def ecdsa_nonces(candidates: list[bytes]) -> Callback:
    """Offers these in turn, and then gives up."""

    def body(nonce: int, message: int, key: int, algo: int, data: int, attempt: int) -> Any:
        if attempt < len(candidates):
            c.memmove(nonce, candidates[attempt], 32)
        seen = peek(message, 32), peek(key, 32), algo, peek(data, 32), attempt
        return int(attempt < len(candidates)), seen

    return Callback(c.CFUNCTYPE(c.c_int, *[POINTER] * 5, c.c_uint), body)


def der_variants(t: Pair) -> list[bytes]:
    """Short, negative, padded and oversized integers, with lengths in short and long forms."""

    def element(tag: int, content: bytes) -> bytes:
        length = len(content)
        forms = [bytes([length & 0x7F])] * 6 + [bytes([0x81, length]), bytes([0x82, 0, length])]
        return bytes([tag]) + t.rng.choice(forms) + content

    def integer() -> bytes:
        digits = t.rng.choice([t.bytes(t.rng.randint(0, 34)), t.rng.choice(EDGES), b"\xff\x80"])
        return element(2, bytes(t.rng.choice([0, 0, 1, 1, 2, 70])) + digits)

    tails = [b""] * 5 + [b"\0"]
    return [element(0x30, integer() + integer()) + t.rng.choice(tails) for _ in range(100)]


def ecdsa(t: Pair) -> None:
    secret, message, nonce = t.bytes(), t.bytes(), t.bytes()
    key = public_key(t, secret)
    functions = Choice(
        [
            Variable("nonce_function_default"),
            Variable("nonce_function_rfc6979"),
            ecdsa_nonces([nonce]),
            ecdsa_nonces([bytes(32), N.to_bytes(32), nonce]),
            ecdsa_nonces([]),
        ]
    )
    signature = t.make("ecdsa_sign", 64, message, secret, functions, t.bytes())
    t.make("ecdsa_sign", 64, message, secret, ecdsa_nonces([bytes(32), nonce]), None)
    # This message makes s zero for the first nonce.
    r = int.from_bytes(serialized(t, public_key(t, nonce))[1:])
    unlucky = (-r * int.from_bytes(secret) % N).to_bytes(32)
    t.quickly("ecdsa_sign", 64, unlucky, secret, ecdsa_nonces([nonce, t.bytes()]), None)
    for name in ["default", "rfc6979"]:
        inputs = [Memory(data, may_be_null=False) for data in (t.rng.choice(EDGES), secret)]
        nonce_out = Memory(bytes(32), may_be_null=False)
        attempt = Choice([0, 1, 5])
        t.check(f"*nonce_function_{name}", nonce_out, *inputs, t.bytes(16), t.bytes(), attempt)

    compact = t.make("ecdsa_signature_serialize_compact", 64, signature).data
    t.make("ecdsa_signature_parse_compact", 64, compact)
    edges = [edge for edge in EDGES if int.from_bytes(edge) < N]
    halves = [negated(compact[32:]), t.rng.choice(edges), bytes(1) + t.bytes(31)]
    pairs = [compact[:32] + half for half in halves] + [half + compact[32:] for half in halves]
    others = [t.quickly("ecdsa_signature_parse_compact", 64, pair) for pair in pairs]
    signatures = Choice([signature, *others])
    t.check("ecdsa_verify", CONTEXT, signatures, message, Choice([key, public_key(t)]))
    t.check("ecdsa_signature_normalize", CONTEXT, out(64), signatures, result=0)
    t.check("ecdsa_signature_normalize", CONTEXT, others[0], Same(1))

    room = Choice([size(length) for length in (80, 72, 71, 70, 69, 8, 0)])
    _, der, length, _ = t.check("ecdsa_signature_serialize_der", CONTEXT, out(80), room, signatures)
    der = der[: length[0]]
    t.make("ecdsa_signature_parse_der", 64, der, Length(len(der)))
    # The lax parser is no part of the library, and checks no pointer.
    for variant in [der, *(der[:end] for end in range(0, len(der), 7)), *der_variants(t)]:
        for name in ["ecdsa_signature_parse_der", "ecdsa_signature_parse_der_lax"]:
            t.compare(name, [CONTEXT, out(64), variant, len(variant)])

    recoverable = t.make("ecdsa_sign_recoverable", 65, message, secret, functions, t.bytes())
    prefix = "ecdsa_recoverable_signature"
    _, compact, recid, _ = t.check(
        f"{prefix}_serialize_compact", CONTEXT, out(64), out(4), recoverable
    )
    t.make(f"{prefix}_parse_compact", 65, compact, Choice([recid[0], 3, 4, -1]))
    t.make(f"{prefix}_convert", 64, recoverable)
    # Only a small r can stand for r + n.
    pairs = [compact, *pairs, t.rng.randrange(2**120).to_bytes(32) + compact[32:]]
    others = [t.quickly(f"{prefix}_parse_compact", 65, p, i) for p in pairs for i in range(4)]
    assert t.make("ecdsa_recover", 64, Choice([recoverable, *others]), message) == key


def hash_function(result: int, *lengths: int) -> Callback:
    """Writes 40 bytes of its inputs, which have these lengths."""

    def body(output: int, *inputs: int) -> Any:
        seen = [peek(address, length) for address, length in zip(inputs, lengths)]
        c.memmove(output, b"".join(part or b"" for part in seen), 40)
        return result, seen

    return Callback(c.CFUNCTYPE(c.c_int, *[POINTER] * (len(lengths) + 1)), body)


def fixed(*values: bytes) -> list[Memory]:
    """Arguments of the built-in callbacks, which check no pointer."""
    return [Memory(value, may_be_null=False) for value in values]


def exchanges(t: Pair) -> None:
    secret, key = t.bytes(), public_key(t)
    built_in = [Variable(f"ecdh_hash_function_{name}") for name in ["sha256", "default"]]
    custom = [hash_function(result, 32, 32, 5) for result in (1, 0, 2)]
    t.make("ecdh", 40, key, secret, Choice(built_in + custom), t.bytes(5))
    t.make("ecdh", 40, key, secret, custom[0], None)
    t.compare("ecdh", [CONTEXT, secret, key, Same(1), None, None])
    for function in built_in:
        t.check(f"*{function.name}", *fixed(bytes(32), t.bytes(), t.bytes()), None)

    theirs = t.make("ellswift_encode", 64, key, t.bytes()).data
    assert t.make("ellswift_decode", 64, theirs) == key
    ours = t.make("ellswift_create", 64, secret, t.bytes()).data
    built_in = [Variable(f"ellswift_xdh_hash_function_{name}") for name in ["bip324", "prefix"]]
    custom = [hash_function(result, 32, 64, 64, 64) for result in (1, 0, 2)]
    choices: list[list[Any]] = [built_in + custom, custom]
    for functions in choices:
        party, data = Choice([0, 1, 2, -1]), fixed(t.bytes(64))[0]
        t.make("ellswift_xdh", 40, ours, theirs, secret, party, Choice(functions), data)
    for function in built_in:
        t.check(f"*{function.name}", *fixed(bytes(32), t.bytes(), ours, theirs, t.bytes(64)))


def extra_keys(t: Pair) -> None:
    secret = t.bytes()
    tweak = Choice([t.bytes(), secret, negated(secret)])
    keypair = t.make("keypair_create", 96, secret)
    t.make("keypair_sec", 32, keypair)
    key = t.make("keypair_pub", 64, keypair)
    internal = t.make("keypair_xonly_pub", 64, out(4), keypair)
    t.make("xonly_pubkey_from_pubkey", 64, out(4), key)
    t.make("xonly_pubkey_parse", 64, t.make("xonly_pubkey_serialize", 32, internal).data)
    other = Choice([x_only(t, public_key(t)), internal])
    t.check("xonly_pubkey_cmp", CONTEXT, internal, other, result=None)
    output = serialized(t, t.make("xonly_pubkey_tweak_add", 64, internal, tweak))
    parity = Choice([output[0] & 1, ~output[0] & 1, 2, -1, 256 | output[0] & 1])
    t.check("xonly_pubkey_tweak_add_check", CONTEXT, output[1:], parity, internal, tweak)
    t.check("keypair_xonly_tweak_add", CONTEXT, half_zeroed(keypair), tweak)


def half_zeroed(keypair: Parsed) -> Choice:
    secret, public = keypair.data[:32], keypair.data[32:]
    return Choice([keypair, Memory(bytes(32) + public), Memory(secret + bytes(64))])


def schnorr_nonce(result: int, nonce: bytes) -> Callback:
    def body(
        output: int, msg: int, length: int, key: int, x: int, algo: int, algolen: int, data: int
    ) -> Any:
        c.memmove(output, nonce, 32)
        inputs = [(msg, length), (key, 32), (x, 32), (algo, algolen), (data, 32)]
        return result, [peek(*part) for part in inputs]

    types = [POINTER, POINTER, SIZE, POINTER, POINTER, POINTER, SIZE, POINTER]
    return Callback(c.CFUNCTYPE(c.c_int, *types), body)


def schnorr(t: Pair) -> None:
    pair = t.quickly("keypair_create", 96, t.bytes())
    keypair, key = half_zeroed(pair), t.quickly("keypair_xonly_pub", 64, None, pair)
    for name in ["sign32", "sign"]:
        t.make(f"schnorrsig_{name}", 64, t.bytes(), keypair, t.bytes())

    message = t.bytes(t.rng.choice([0, 1, 32, 100]))
    length, magic = Length(len(message)), bytes.fromhex("da6fb38c00000000")
    functions = [
        Variable("nonce_function_bip340"),
        None,
        schnorr_nonce(0, t.bytes()),
        *(schnorr_nonce(1, nonce) for nonce in [t.bytes(), *t.rng.sample(EDGES, 4)]),
    ]
    options = [Record([magic, f, data]) for f in functions for data in (Memory(t.bytes()), None)]
    options.append(Record([bytes(8), None, None]))
    signature = t.make("schnorrsig_sign_custom", 64, message, length, keypair, Choice(options))
    t.make("schnorrsig_sign_custom", 64, message, length, keypair, options[6])
    t.check("schnorrsig_verify", CONTEXT, signature.data, message, length, key)

    nonce, text, secret, x = fixed(bytes(32), message, t.bytes(), t.bytes())
    tag = b"BIP0340/nonce"
    t.check("*nonce_function_bip340", nonce, text, length, secret, x, tag, Length(13), t.bytes())


def musig(t: Pair) -> None:
    secrets = [t.bytes() for _ in range(t.rng.randint(1, 3))]
    secrets += secrets[: t.rng.randrange(2)]
    count, message = Length(len(secrets)), t.bytes()
    keypairs = [t.quickly("keypair_create", 96, secret) for secret in secrets]
    keys = [public_key(t, secret) for secret in secrets]
    cache = Parsed(t.check("musig_pubkey_agg", CONTEXT, out(64), out(197), keys, count)[2])
    for kind in t.rng.choices(["ec", "xonly"], k=t.rng.randrange(4)):
        name = f"musig_pubkey_{kind}_tweak_add"
        cache = Parsed(t.check(name, CONTEXT, out(64), cache, t.bytes())[2])
    aggregate = t.make("musig_pubkey_get", 64, cache)

    secnonces, pubnonces = [], []
    for secret, key, keypair in zip(secrets, keys, keypairs):
        outputs, inputs = [CONTEXT, out(132), out(132)], [message, cache, t.bytes()]
        if t.rng.randrange(2):
            made = t.check("musig_nonce_gen", *outputs, t.bytes(), secret, key, *inputs)
        else:
            counter = Choice([t.rng.randrange(2**63), 0, -1])
            made = t.check(
                "musig_nonce_gen_counter", *outputs, counter, half_zeroed(keypair), *inputs
            )
        secnonces.append(Parsed(made[1]))
        pubnonces.append(Parsed(made[2]))
    encoded = t.make("musig_pubnonce_serialize", 66, pubnonces[0]).data
    t.make("musig_pubnonce_parse", 132, Choice([encoded, bytes(33) + encoded[33:]]))
    flipped = bytes([encoded[0] ^ 1]) + encoded[1:33] + bytes([encoded[33] ^ 1]) + encoded[34:]
    opposite = t.quickly("musig_pubnonce_parse", 132, flipped)
    infinite = t.make("musig_nonce_agg", 132, [pubnonces[0], opposite], Length(2))
    aggnonce = Choice([t.make("musig_nonce_agg", 132, pubnonces, count), infinite])
    encoded = t.make("musig_aggnonce_serialize", 66, aggnonce).data
    halves = [bytes(33) + encoded[33:], encoded[:33] + bytes(33)]
    t.make("musig_aggnonce_parse", 132, Choice([encoded, *halves]))
    session = t.make("musig_nonce_process", 133, aggnonce, message, cache)

    shares = []
    stranger = t.quickly("keypair_create", 96, negated(secrets[0]))
    for secnonce, pubnonce, key, keypair in zip(secnonces, pubnonces, keys, keypairs):
        erased = Memory(secnonce.data[:4] + bytes(64) + secnonce.data[68:])
        signer = Choice([*half_zeroed(keypair).values, stranger])
        share = t.make("musig_partial_sign", 36, Choice([secnonce, erased]), signer, cache, session)
        nonce, key_or_other = Choice([pubnonce, opposite]), Choice([key, aggregate])
        t.check("musig_partial_sig_verify", CONTEXT, share, nonce, key_or_other, cache, session)
        shares.append(share)
    t.make("musig_partial_sig_parse", 36, t.make("musig_partial_sig_serialize", 32, shares[0]).data)
    signature = t.make("musig_partial_sig_agg", 64, session, shares, count).data
    verified = t.compare(
        "schnorrsig_verify", [CONTEXT, signature, message, 32, x_only(t, aggregate)]
    )
    assert verified.result == 1


def label_lookup(labels: dict[bytes, Any]) -> Callback:
    def body(label: int, data: int) -> Any:
        found = labels.get(c.string_at(label, 33))
        return found and c.addressof(found), (peek(label, 33), peek(data, 4))

    return Callback(c.CFUNCTYPE(POINTER, POINTER, POINTER), body)


def recipients(addresses: list[tuple[Parsed, Parsed]]) -> list[Any]:
    return [
        Parsed(scan.data + spend.data + size(index).data)
        for index, (scan, spend) in enumerate(addresses)
    ]


def silent_payments(t: Pair) -> None:
    prefix = "silentpayments_recipient"
    scan, spend, outpoint = t.bytes(), public_key(t), t.bytes(36)
    m = Choice([t.rng.randrange(2**32), 0])
    _, label, tweak, *_ = t.check(f"{prefix}_label_create", CONTEXT, out(68), out(32), scan, m)
    encoded = t.make(f"{prefix}_label_serialize", 33, Parsed(label)).data
    t.make(f"{prefix}_label_parse", 68, encoded)
    spends = Choice([spend, public_key(t, negated(tweak))])
    labelled = t.make(f"{prefix}_create_labeled_spend_pubkey", 64, spends, Parsed(label))

    ours = [(public_key(t, scan), key) for key in (spend, labelled)]
    stranger = (public_key(t), public_key(t))
    addresses = t.rng.choices([*ours, stranger], k=t.rng.choice([1, 3, 5, 12]))
    taproot, plain = t.rng.choice([(1, 0), (0, 1), (2, 2)])
    keypairs = [t.quickly("keypair_create", 96, t.bytes()) for _ in range(taproot)]
    secrets = [t.bytes() for _ in range(plain)]
    cancelling = [[secrets[0], negated(secrets[0])]] if plain == 2 else []
    count = Length(len(addresses))
    outputs = t.check(
        "silentpayments_sender_create_outputs",
        *(CONTEXT, [out(64)] * count, recipients(addresses), count, outpoint),
        *(keypairs or None, Length(taproot), Choice([secrets or None, *cancelling]), Length(plain)),
    )[1]

    x_keys = [t.quickly("keypair_xonly_pub", 64, None, keypair) for keypair in keypairs]
    keys = [[public_key(t, key) for key in some] or None for some in [secrets, *cancelling]]
    inputs = [x_keys or None, Length(taproot), Choice(keys), Length(plain)]
    summary = t.make(f"{prefix}_prevouts_summary_create", 101, outpoint, *inputs)
    t.rng.shuffle(outputs)
    lookup = Choice([label_lookup({encoded: c.create_string_buffer(tweak)}), label_lookup({})])
    found = t.check(
        f"{prefix}_scan_outputs",
        *(CONTEXT, [out(168)] * count, out(4), [Parsed(output) for output in outputs], count),
        *(scan, summary, spend, lookup, t.rng.choice([None, t.bytes(4)])),
    )[2]
    assert found[0] == sum(address in ours for address in addresses)


FLOWS = [keys, ecdsa, exchanges, extra_keys, schnorr, musig, silent_payments]
