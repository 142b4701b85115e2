"""An append-only file of checksummed blocks, so that a crash loses only its last block."""

import os
import re
import struct
import zlib
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

from crowdtwin.ingest.errors import InputError

# The numbers below are chosen, not fitted.
MAX_BLOCK_BYTES = 2**30  # bytes, unpacked

_MAGIC = b"crowdtwin recording "
_FIRST_LINE = re.compile(re.escape(_MAGIC) + rb"(\d{1,9})\n")
_MAX_FIRST_LINE = 64  # bytes
_PREFIX = struct.Struct("<Iq")  # the content's size, and the time that the file is complete up to
_CHECK = struct.Struct("<I")  # CRC-32 of the prefix and the content
_ZLIB_LEVEL = 1  # of zlib's levels


class JournalWriter:
    """Makes a new file that only its owner can read. Raises OSError."""

    def __init__(self, path: Path, first: bytes, time: int, *, version: int) -> None:
        """If the `first` block cannot be written, no file is left."""
        self._file = open(path, "xb", opener=lambda name, flags: os.open(name, flags, 0o600))  # noqa: SIM115
        try:
            self._file.write(b"%s%d\n" % (_MAGIC, version))
            self.append(first, time)
        except OSError:
            self.close()
            path.unlink()
            raise

    def append(self, content: bytes, until: int) -> None:
        """On return the block is on the disk."""
        compressed = zlib.compress(content, _ZLIB_LEVEL)
        block = _PREFIX.pack(len(compressed), until) + compressed
        self._file.write(block + _CHECK.pack(zlib.crc32(block)))
        self._file.flush()
        os.fsync(self._file.fileno())

    def close(self) -> None:
        with suppress(OSError):  # only of a block that `append` has already failed on
            self._file.close()


@dataclass(frozen=True)
class Journal:
    """The valid blocks that a file had when it was opened."""

    path: Path
    version: int  # of the format of the blocks' content
    blocks: int
    until: int
    lost: int  # bytes after them

    @classmethod
    def open(cls, path: Path, *, max_version: int) -> "Journal":
        """Raises InputError, also for a later format than `max_version`."""
        blocks = until = 0
        with path.open("rb") as file:
            first_line = _FIRST_LINE.fullmatch(file.readline(_MAX_FIRST_LINE))
            version = int(first_line[1]) if first_line else 0
            if version > max_version:
                raise InputError(f"{path} has format {version}, from a later release: upgrade crowdtwin")
            for time, _ in _blocks(file) if version else ():
                blocks = blocks + 1
                until = time
                end = file.tell()
            if not blocks:
                raise InputError(
                    f"{path}: the recording is damaged, or was cut short, before its first block"
                )
            return cls(path, version, blocks, until, file.seek(0, os.SEEK_END) - end)

    def __iter__(self) -> Iterator[bytes]:
        """Each block's content. Raises ValueError."""
        with self.path.open("rb") as file:
            file.readline(_MAX_FIRST_LINE)
            for _, (_, compressed) in zip(range(self.blocks), _blocks(file), strict=False):
                try:
                    yield zlib.decompressobj().decompress(compressed, MAX_BLOCK_BYTES)
                except zlib.error as error:
                    raise ValueError(error) from None


def is_journal(path: Path) -> bool:
    with suppress(OSError), path.open("rb") as file:
        return file.read(len(_MAGIC)) == _MAGIC
    return False


def _blocks(file: BinaryIO) -> Iterator[tuple[int, bytes]]:
    while len(prefix := file.read(_PREFIX.size)) == _PREFIX.size:
        size, until = _PREFIX.unpack(prefix)
        content = file.read(min(size, MAX_BLOCK_BYTES))
        if file.read(_CHECK.size) != _CHECK.pack(zlib.crc32(content, zlib.crc32(prefix))):
            return
        yield until, content
