"""The results and errors of `ufsecp_scan` and `cudasp_scan`."""

import model
import pytest
from harness import WALLET_KEYS, Connection, Regtest, column, connect, create_tweaks, error
from harness import literal, needs_1_4_4, pays, value
from model import B2, CASES, G, INVALID_POINTS, L0, S2, T1, T2, raw, scalar, sec

pytestmark = needs_1_4_4
both = pytest.mark.parametrize("function", ["ufsecp_scan", "cudasp_scan"])

ONE_ROW = "(SELECT 'id'::BLOB, 7, ?::BLOB, ?::BIGINT[])"
SCAN, SPEND, LABEL = map(literal, WALLET_KEYS)
KEYS = f"{SCAN}, {SPEND}, [{LABEL}]"
TWEAK, PAID = literal(raw(T2)), CASES["U2"].outputs


@pytest.fixture
def db() -> Connection:
    return connect("ufsecp")


@both
@pytest.mark.parametrize("name", CASES)
def test_published_case(db: Connection, function: str, name: str) -> None:
    case = CASES[name]
    keys = [scalar(case.scan)[::-1], raw(case.spend), [*map(raw, case.labels)]]
    for tweak in (raw(case.tweak), sec(case.tweak)):
        query = f"FROM {function}({ONE_ROW}, ?, ?, ?::BLOB[])"
        rows = db.execute(query, [tweak, case.outputs, *keys]).fetchall()
        assert rows == [(b"id", 7, tweak)] * case.matches
    columns = [(item[0], str(item[1])) for item in db.description]
    assert columns == [("txid", "BLOB"), ("height", "INTEGER"), ("tweak_key", "BLOB")]


@both
def test_u6_a_spend_key_off_the_curve_matches_nothing(db: Connection, function: str) -> None:
    query = f"FROM {function}({ONE_ROW}, ?, ?, CAST([] AS BLOB[]))"
    spend = raw(G)[:32][::-1] + raw(G)[32:]
    assert column(db, query, raw(T1), CASES["U1"].outputs, scalar(1), spend) == []


@pytest.mark.parametrize(
    ("function", "threads", "option"),
    [
        ("ufsecp_scan", 1, ""),
        ("ufsecp_scan", 2, ", batch_size := 50000"),
        ("ufsecp_scan", 16, ""),
        ("cudasp_scan", 16, ", batch_size := 50000, backend := 'cpu'"),
    ],
)
def test_u7_each_of_200000_rows_comes_back(function: str, threads: int, option: str) -> None:
    db, case = connect("ufsecp", threads=threads), CASES["U1"]
    db.execute(
        """CREATE TABLE t AS SELECT i::VARCHAR::BLOB, i::INTEGER, ?::BLOB, ?::BIGINT[]
        FROM range(200000) t(i)""",
        [raw(case.tweak), case.outputs],
    )
    query = f"""SELECT [count(*), count(DISTINCT height), count_if(txid = height::VARCHAR::BLOB)]
        FROM {function}((FROM t), ?, ?, CAST([] AS BLOB[]){option})"""
    assert value(db, query, scalar(case.scan)[::-1], raw(case.spend)) == [200000] * 3


def test_an_invalid_row_does_not_disturb_its_neighbours(db: Connection) -> None:
    tweaks = [each for bad in [*INVALID_POINTS, None] for each in (raw(T2), bad, sec(T2))]
    table = f"SELECT ''::BLOB, generate_subscripts($1, 1) - 1, unnest($1), {PAID}"
    found = column(db, f"SELECT height FROM ufsecp_scan(({table}), {KEYS}) ORDER BY 1", tweaks)
    assert found == [row for row in range(len(tweaks)) if row % 3 != 1]


def test_nulls_in_columns_and_as_constants(db: Connection) -> None:
    cells = ["'id'::BLOB", "1", TWEAK, str(PAID)]
    count = "SELECT count(*) FROM ufsecp_scan((SELECT {} FROM range(10) t(i)), " + KEYS + ")"
    assert value(db, count.format(", ".join(cells))) == 10
    for place, cell in enumerate(cells):
        for null, left in [("NULL", 0), (f"if(i < 4, NULL, {cell})", 6)]:
            row = [*cells[:place], null, *cells[place + 1 :]]
            assert value(db, count.format(", ".join(row))) == left
    for outputs in ("[]", "[NULL]", "[1, 2]"):
        assert value(db, count.format(", ".join([*cells[:3], outputs]))) == 0


def test_an_invalid_label_does_not_hide_the_others(db: Connection) -> None:
    case, labels = CASES["U4"], [bytes(64), raw(L0)]
    query = f"FROM ufsecp_scan({ONE_ROW}, {SCAN}, {SPEND}, ?)"
    assert column(db, query, raw(case.tweak), case.outputs, labels) == [b"id"]


@pytest.mark.parametrize("batch_size", [1, 700, 10_000_000])
@pytest.mark.parametrize(
    "statement",
    [
        "SELECT height FROM {scan}",
        "SELECT height FROM {scan} ORDER BY height DESC",
        "SELECT DISTINCT height FROM {scan}",
        "SELECT height FROM {scan} LIMIT 1000000",
        "CREATE TABLE found AS FROM {scan}; SELECT height FROM found",
        "WITH s AS (FROM {scan}) SELECT height FROM s JOIN tweak USING (txid, height)",
    ],
)
def test_any_consumer_gets_every_row_of_a_sparse_filter(statement: str, batch_size: int) -> None:
    """Three row groups go to several threads, in chunks too small to scan at once."""
    db = connect("ufsecp", threads=4)
    create_tweaks(db, 250_000)
    scan = f"ufsecp_scan((FROM tweak WHERE height % 29 = 0), {KEYS}, batch_size := {batch_size})"
    found = column(db, statement.format(scan=scan))
    assert sorted(found) == [h for h in range(0, 250_000, 29) if pays(h)]


def test_a_batch_with_more_matches_than_a_chunk_holds(db: Connection) -> None:
    table = f"SELECT ''::BLOB, i, {TWEAK}, {PAID} FROM range(5000) t(i) WHERE i >= 1500"
    found = column(db, f"SELECT height FROM ufsecp_scan(({table}), {KEYS}) ORDER BY 1")
    assert found == list(range(1500, 5000))


def test_unions_limits_and_correlated_subqueries(db: Connection) -> None:
    create_tweaks(db, 300)
    paid = [h for h in range(300) if pays(h)]
    union = f"SELECT height FROM ufsecp_scan((FROM tweak UNION ALL FROM tweak), {KEYS}) ORDER BY 1"
    assert column(db, union) == sorted(paid * 2)
    assert len(column(db, f"FROM ufsecp_scan((FROM tweak), {KEYS}) LIMIT 3")) == 3
    assert column(db, f"FROM ufsecp_scan((FROM tweak WHERE false), {KEYS})") == []
    correlated = f"""SELECT (SELECT count(*) FROM ufsecp_scan((FROM tweak WHERE height < top), {KEYS}))
        FROM (VALUES (0), (4), (200)) t(top) ORDER BY top"""
    assert column(db, correlated) == [0, 1, 6]


@pytest.mark.parametrize("in_order", [True, False])
@pytest.mark.parametrize("limit", [5, 2048 + 200])
def test_a_limit_in_the_table_loses_no_row(db: Connection, limit: int, in_order: bool) -> None:
    """DuckDB ends such a pipeline without asking its operators for the rows that they hold."""
    create_tweaks(db, 9000)
    db.execute(f"SET preserve_insertion_order = {in_order}")
    query = f"SELECT height FROM ufsecp_scan((FROM tweak LIMIT {limit}), {KEYS}) ORDER BY height"
    assert column(db, query) == [h for h in range(limit) if pays(h)]


def test_the_regtest_chain() -> None:
    db, regtest = connect("ufsecp", "koblitz"), Regtest()
    regtest.create_table(db)
    query = """SELECT txid FROM ufsecp_scan((SELECT txid, height, tweak_key, outputs FROM chain),
        ?, ?, ?) ORDER BY txid"""
    keys = [scalar(regtest.scan)[::-1], raw(regtest.spend), regtest.label_points]
    assert column(db, query, *keys) == regtest.txids


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (f"{SCAN}[2:], {SPEND}, [{LABEL}]", "scan_private_key must be exactly 32 bytes, got 31"),
        (
            f"{SCAN}, {literal(sec(B2))}, [{LABEL}]",
            "spend_public_key must be exactly 64 bytes, got 33",
        ),
        (f"{SCAN}, {SPEND}, [{LABEL}, {SCAN}]", "label_keys must be exactly 64 bytes, got 32"),
        (f"{SCAN}, {SPEND} || {SCAN}, [{LABEL}]", "must be exactly 64 bytes, got 96"),
        (f"NULL, {SPEND}, [{LABEL}]", "scan_private_key must be exactly 32 bytes, got NULL"),
        (f"{SCAN}, NULL, [{LABEL}]", "spend_public_key must be exactly 64 bytes, got NULL"),
        (f"{SCAN}, {SPEND}, [NULL::BLOB]", "label_keys must be exactly 64 bytes, got NULL"),
        (f"{SCAN}, {SPEND}, NULL", "label_keys is NULL"),
        *(
            (f"{literal(k[::-1])}, {SPEND}, [{LABEL}]", "group order")
            for k in model.INVALID_SCALARS[:3]
        ),
        (f"{KEYS}, batch_size := 0", "batch_size must be from 1 to 10000000, got 0"),
        (f"{KEYS}, batch_size := 10000001", "batch_size must be from 1 to 10000000"),
        (f"{KEYS}, backend := 'CPU'", "backend must be"),
    ],
)
def test_a_bad_argument_is_an_error_without_the_key(
    db: Connection, arguments: str, message: str
) -> None:
    create_tweaks(db, 0)
    text = error(db, f"FROM ufsecp_scan((FROM tweak), {arguments})")
    assert message in text
    assert "from_hex" not in text
    assert not any(key.hex()[:8] in text for key in (scalar(S2), scalar(S2)[::-1]))


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ("txid, height, tweak_key", "column 4 is missing"),
        ("txid, tweak_key, height, outputs", "column 2 is missing or is not INTEGER"),
        ("txid, height, tweak_key, [txid]", "column 4 is missing or is not a list of INTEGER"),
        ("txid, if(height = 2999, 1::BIGINT << 40, height), tweak_key, outputs", "does not fit"),
    ],
)
def test_a_batch_that_fails_is_an_error(db: Connection, columns: str, message: str) -> None:
    create_tweaks(db, 3000)
    assert message in error(db, f"FROM ufsecp_scan((SELECT {columns} FROM tweak), {KEYS})")
    assert value(db, f"SELECT ufsecp_progress({SCAN})") == -1


def test_rows_keep_their_order_whatever_the_forms_of_their_tweaks(db: Connection) -> None:
    tweak = f"if(i % 2 = 0, {literal(sec(T2))}, {TWEAK})"
    table = f"SELECT ''::BLOB, i, {tweak}, {PAID} FROM range(10) t(i)"
    assert column(db, f"SELECT height FROM ufsecp_scan(({table}), {KEYS})") == list(range(10))


def test_an_unsigned_height_does_not_wrap(db: Connection) -> None:
    query = (
        f"SELECT height FROM ufsecp_scan((SELECT ''::BLOB, ?::UINTEGER, {TWEAK}, {PAID}), {KEYS})"
    )
    assert value(db, query, 2**31 - 1) == 2**31 - 1
    assert "does not fit" in error(db, query, 2**31)


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ("batch_size := 1024, total_rows := 10240", [-1, 10, 20, 30, 40]),
        ("batch_size := 2048, total_rows := 10240", [-1, 0, 20, 20, 40]),
        ("batch_size := 2048", [-1, 0, 99, 67, 99]),
    ],
)
def test_progress_as_each_chunk_arrives(options: str, expected: list[int]) -> None:
    """The first row of each chunk of 1,024 pays, and takes the progress so far as its height."""
    table = f"""SELECT ''::BLOB, round(ufsecp_progress({SCAN}))::INTEGER, {TWEAK},
        if(i % 2048 = 0, {PAID}, []) FROM range(10240) t(i) WHERE i % 2 = 0"""
    query = f"SELECT list(height) FROM ufsecp_scan(({table}), {KEYS}, {options})"
    assert value(connect("ufsecp", threads=1), query) == expected


def test_each_batch_returns_its_own_rows_when_forms_alternate(db: Connection) -> None:
    tweak = f"if(i % 3 = 0, {literal(sec(T2))}, {TWEAK})"
    table = f"SELECT ''::BLOB, i, {tweak}, if(i % 50 = 0, {PAID}, [1]) FROM range(5000) t(i)"
    query = f"SELECT height FROM ufsecp_scan(({table}), {KEYS}, batch_size := 1) ORDER BY 1"
    assert column(db, query) == list(range(0, 5000, 50))
