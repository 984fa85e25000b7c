"""Writes a file whole or not at all, and not over an input."""

from __future__ import annotations

import errno
import os
import secrets
import stat
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TypeAlias

from .errors import InvalidArgumentError

File: TypeAlias = str | os.PathLike[str]


@dataclass(frozen=True)
class Origin:
    """The files that a mesh was read from, which its refinements and set-ups remember too."""

    # The file that was named, and then those that it includes.
    paths: Sequence[Path] = ()
    # What they held beside the mesh.
    unread: Sequence[str] = ()

    def protect(self, path: File, loss: str) -> None:
        if is_among(path, self.paths):
            raise InvalidArgumentError(
                f"the mesh was read from {os.fspath(path)}, and writing there would lose "
                f"{loss}; choose another name"
            )


def is_among(path: File, files: Iterable[Path]) -> bool:
    """By whichever name or link."""
    return os.path.exists(path) and any(
        file.exists() and file.samefile(path) for file in files
    )


def replace_file(path: File, contents: memoryview) -> None:
    """A symbolic link stays one, and a file keeps its mode and, if allowed, its owner."""
    try:
        earlier = os.stat(path) if os.path.exists(path) else None
        if earlier and not stat.S_ISREG(earlier.st_mode):
            Path(path).write_bytes(
                contents
            )  # A pipe or a device holds nothing to lose.
        elif earlier and not (earlier.st_mode & 0o222 and os.access(path, os.W_OK)):
            raise PermissionError(errno.EACCES, "the file is read-only")
        else:
            _swap_in(Path(os.path.realpath(path)), contents, earlier)
    except OSError as error:
        raise OSError(error.errno, error.strerror, os.fspath(path)) from None


def _swap_in(
    target: Path, contents: memoryview, earlier: os.stat_result | None
) -> None:
    # Not from `tempfile`, whose files ignore the umask.
    draft = target.with_name(f".sumfac-{secrets.token_hex(8)}")
    try:
        with draft.open("xb") as file:
            if earlier:
                with suppress(OSError):
                    os.fchown(file.fileno(), -1, earlier.st_gid)
                    os.fchown(file.fileno(), earlier.st_uid, -1)
                os.fchmod(file.fileno(), stat.S_IMODE(earlier.st_mode))
            file.write(contents)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)
