"""What the test scripts share: the bundled chain's expected results, and running koblitz."""

import csv
import io
import subprocess
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
EXAMPLES = ROOT / "examples" / "regtest"

Record = dict[str, str]


def records(name: str, *, before_reorg: bool = False) -> list[Record]:
    """The records of a bundled table that are on the best chain, after the reorg or before it."""
    with (EXAMPLES / name).open() as file:
        table = list(csv.DictReader(file))
    if before_reorg:
        return [r for r in table if r["branch"] == "stale" or int(r["height"]) < 109]
    return [r for r in table if r["branch"] == "main"]


def columns(table: list[Record], names: str) -> list[list[str]]:
    return [[record[name] for name in names.split()] for record in table]


def expect(what: str, found: object, wanted: object) -> None:
    if found != wanted:
        raise SystemExit(f"FAILED: {what}\n  found:  {found}\n  wanted: {wanted}")
    print(f"ok: {what}", flush=True)


class Koblitz:
    def __init__(self, path: str) -> None:
        self.path = str(Path(path).resolve())

    def command(self, *args: object) -> list[str]:
        return [self.path, *map(str, args)]

    def attempt(self, *args: object) -> subprocess.CompletedProcess[str]:
        return subprocess.run(self.command(*args), capture_output=True, text=True, check=False)

    def run(self, *args: object) -> str:
        done = self.attempt(*args)
        if done.returncode != 0:
            raise SystemExit(f"FAILED: koblitz {args}\n{done.stderr}")
        return done.stdout

    def expect_error(self, what: str, words: str, *args: object) -> None:
        done = self.attempt(*args)
        message = words if words in done.stderr else done.stderr
        expect(what, (done.returncode, message), (1, words))

    def table(self, *args: object) -> list[Record]:
        return list(csv.DictReader(io.StringIO(self.run(*args, "--format", "csv"))))

    def scan(self, *source: object) -> list[Record]:
        return self.table("scan", "--wallet", EXAMPLES / "wallet.json", *source)

    def expect_chain(self, what: str, *source: object, before_reorg: bool = False) -> None:
        """The source has exactly the bundled chain's rows and payments."""
        rows, paid = "height txid tweak taproot_outputs", "height txid vout value priv_key_tweak"
        found = columns(self.table("tweaks", *source), rows), columns(self.scan(*source), paid)
        wanted = (
            columns(records("tweaks.csv", before_reorg=before_reorg), rows),
            columns(records("matches.csv", before_reorg=before_reorg), paid),
        )
        expect(what, (found[0], sorted(found[1])), (wanted[0], sorted(wanted[1])))
