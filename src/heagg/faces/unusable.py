"""The error for one unusable input, raised where the input's name is not known."""

from heagg.errors import PhotoError


class UnusablePhoto(PhotoError):
    """An input's fault. The message continues the input's name, as in "is empty"."""

    def of(self, name: str) -> PhotoError:
        space = "" if str(self).startswith(":") else " "
        return PhotoError(f"{name}{space}{self}", self.hint, self.flaw)
