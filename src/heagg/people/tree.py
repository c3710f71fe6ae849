"""What listing members needs to know of files. The console has a tree that is not on the disk."""

import os
from pathlib import Path

from heagg.errors import InputError

MAX_LIST_BYTES = 2**29  # ten thousand photos of 40 kB, in base64


class Tree:
    """This machine's own files."""

    def exists(self, path: Path) -> bool:
        return os.path.exists(path)  # noqa: PTH110 (Path's own raise on a name that is too long)

    def is_folder(self, path: Path) -> bool:
        return os.path.isdir(path)  # noqa: PTH112

    def entries(self, folder: Path) -> dict[str, bool]:
        """Whether each name in `folder` is a folder."""
        with os.scandir(folder) as entries:
            return {entry.name: entry.is_dir() for entry in entries}

    def real(self, folder: Path) -> Path:
        return folder.resolve()

    def read(self, path: Path) -> bytes:
        with path.open("rb") as file:
            refuse_oversize(path, os.fstat(file.fileno()).st_size)
            return file.read(MAX_LIST_BYTES + 1)  # a pipe states no size


DISK = Tree()


def refuse_oversize(path: Path, size: int) -> None:
    if size > MAX_LIST_BYTES:
        raise InputError(f"{path} is over {MAX_LIST_BYTES // 2**20} MiB, the limit for a list")
