"""Follows a page of the docs as its reader would, but in a folder and on ports of its own."""

import os
import re
import shlex
import signal
import socket
import subprocess
from collections import defaultdict
from contextlib import ExitStack
from pathlib import Path

from bitcoind import spare_port, wait_until
from markdown_it import MarkdownIt
from regtest import ROOT, expect

BASH = ["bash", "-euo", "pipefail", "-c"]
ADDRESS = re.compile(r"(\d+\.\d+\.\d+\.\d+|\[::\]|\w+\.example)([:/])(\d+)")
SYSTEM_PATH = re.compile(r"(?<![\w./])(?=/(?:etc|tmp|usr|var)/)|~(?=/)|\$HOME\b")


class Reader:
    """Takes a page's code blocks in order. `home` stands for `/`, `~` and the checkout at once."""

    def __init__(self, page: str, home: Path, koblitz: str, stack: ExitStack) -> None:
        self.page, self.home, self.stack = page, home, stack
        self.text = (ROOT / page).read_text(encoding="utf-8")
        tokens = MarkdownIt().parse(self.text)
        self.blocks = [token for token in tokens if token.type in ("fence", "code_block")]
        # Our port for each one that the page names.
        self.ports: dict[int, int] = defaultdict(spare_port)
        self.link("/usr/local/bin/koblitz", Path(koblitz))
        self.link("examples", ROOT / "examples")
        self.link("bindings", ROOT / "bindings")
        search = f"{self.path('/usr/local/bin')}:{os.environ['PATH']}"
        self.environment = os.environ | {"PATH": search, "no_proxy": "*"}

    def path(self, name: str) -> Path:
        path = self.home / name.lstrip("~/")
        path.parent.mkdir(parents=True, exist_ok=True)
        return path

    def link(self, name: str, target: Path) -> None:
        self.path(name).symlink_to(target.absolute())

    def take(self, language: str, changes: dict[str, str] | None = None) -> str:
        """The next block, with our paths and ports, and with each of the `changes` made."""
        if not self.blocks or self.blocks[0].info != language:
            raise SystemExit(f"FAILED: {self.page}: the next block is not one of {language}")
        text = self.blocks.pop(0).content
        text = ADDRESS.sub(self.loopback, SYSTEM_PATH.sub(str(self.home), text))
        for old, new in (changes or {}).items():
            if old not in text:
                raise SystemExit(f"FAILED: {self.page}: no {old!r} in\n{text}")
            text = text.replace(old, new)
        if re.search(r"://(?!127\.0\.0\.1:)", text):
            raise SystemExit(f"FAILED: {self.page}: a URL leads outside this test\n{text}")
        return text

    def loopback(self, address: re.Match[str]) -> str:
        # A second host, so that a server can take one port for both IPv4 and IPv6.
        host = "127.0.0.2" if address[1] == "[::]" else "127.0.0.1"
        return f"{host}{address[2]}{self.ports[int(address[3])]}"

    def attempt(self, script: str, typed: str = "") -> subprocess.CompletedProcess[str]:
        return subprocess.run(
            [*BASH, script],
            cwd=self.home,
            env=self.environment,
            input=typed,
            capture_output=True,
            text=True,
            timeout=1200,
            check=False,
        )

    def run(self, script: str, typed: str = "") -> str:
        """Its output, then its messages. Each command must succeed."""
        done = self.attempt(script, typed)
        if done.returncode != 0:
            raise SystemExit(f"FAILED: {self.page}:\n{script}\n{done.stdout}{done.stderr}")
        return done.stdout + done.stderr

    def python(self, program: str) -> str:
        return self.run(f"python -c {shlex.quote(program)}")

    def start(self, script: str, port: int | None = None) -> "Running":
        """Leaves a script's last command running, and waits until it listens on the page's `port`."""
        *first, last = script.replace("\\\n", "").splitlines()
        self.run("\n".join(first))
        running = Running(last, self)
        if port is not None:
            wait_until(f"port {port}", lambda: running.listens(self.ports[port]))
        return running

    def expect(self, what: str, found: object, wanted: object = True) -> None:
        expect(f"{self.page}: {what}", found, wanted)


class Running:
    """A command in another terminal."""

    def __init__(self, command: str, reader: Reader) -> None:
        self.command, self.log = command, reader.path(f"log-{id(self)}")
        with self.log.open("w") as log:
            self.process = subprocess.Popen(
                [*BASH, f"exec {command}"],
                cwd=reader.home,
                env=reader.environment,
                stdout=log,
                stderr=log,
            )
        reader.stack.enter_context(self.process)
        reader.stack.callback(self.process.kill)

    def output(self) -> str:
        if self.process.poll() is not None:
            raise SystemExit(f"FAILED: {self.command} ended\n{self.log.read_text()}")
        return self.log.read_text()

    def listens(self, port: int) -> bool:
        self.output()
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", port)) == 0

    def stop(self) -> None:
        self.output()
        self.process.send_signal(signal.SIGTERM)
        if self.process.wait(timeout=60) != 0:
            raise SystemExit(f"FAILED: {self.command}\n{self.log.read_text()}")
