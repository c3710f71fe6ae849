"""What listing members needs to know of files. The console has a tree that is not on the disk."""

import os
from pathlib import Path

MAX_LIST_BYTES = 2**27  # a row for each of three photos of the largest group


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
        """Read a list, but no more of it than it takes to see that it is too large."""
        with path.open("rb") as file:
            return file.read(MAX_LIST_BYTES + 1)


DISK = Tree()
