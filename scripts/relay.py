"""A TCP relay between two loopback ports, which can be slow, stalled or cut."""

import asyncio
import contextlib

from bitcoind import spare_port


class Relay:
    def __init__(self, target: int) -> None:
        self.port, self.target = spare_port(), target
        # Seconds for which each piece of data is held.
        self.delay = 0.0
        self.flowing = asyncio.Event()
        self.listener: asyncio.Server | None = None
        self.writers: set[asyncio.StreamWriter] = set()

    async def mend(self) -> None:
        self.delay = 0.0
        self.flowing.set()
        self.listener = self.listener or await asyncio.start_server(
            self.serve, "127.0.0.1", self.port
        )

    def stall(self) -> None:
        self.flowing.clear()

    def cut(self) -> None:
        """Resets its connections, and refuses new ones."""
        if self.listener:
            self.listener.close()
        self.listener = None
        for writer in self.writers:
            writer.transport.abort()

    async def serve(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        with contextlib.suppress(OSError, asyncio.CancelledError), contextlib.closing(writer):
            far_reader, far_writer = await asyncio.open_connection("127.0.0.1", self.target)
            await asyncio.gather(self.copy(reader, far_writer), self.copy(far_reader, writer))

    async def copy(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self.writers.add(writer)
        with contextlib.suppress(OSError), contextlib.closing(writer):
            while data := await reader.read(2**16):
                await asyncio.sleep(self.delay)
                await self.flowing.wait()
                writer.write(data)
                await writer.drain()
        self.writers.discard(writer)
