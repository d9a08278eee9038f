"""What keeps a damaged or hostile model file from exhausting the machine."""

import zipfile
from collections.abc import Iterator
from contextlib import contextmanager

from bubs.errors import BubsError, ModelFileError
from bubs.files import PathLike

# Weights hardly compress, so an honest file stays far below this.
MAX_EXPANSION = 20
_ALWAYS_ALLOWED_BYTES = 256 * 2**20


def allowed_bytes(file_size: int) -> int:
    """Return how many bytes of arrays a file of this size may declare."""
    return max(_ALWAYS_ALLOWED_BYTES, MAX_EXPANSION * file_size)


def check_expansion(declared: int, file_size: int) -> None:
    """Refuse a file that declares far more data than it could honestly hold."""
    if declared > allowed_bytes(file_size):
        raise ModelFileError(
            f"it declares {declared:,} bytes of data, and the limit for a file of "
            f"{file_size:,} bytes is {allowed_bytes(file_size):,}"
        )


def check_archive(archive: zipfile.ZipFile, file_size: int) -> None:
    """Refuse an archive that would expand past the limit."""
    check_expansion(sum(member.file_size for member in archive.infolist()), file_size)


@contextmanager
def reading_model(source: PathLike, kind: str = "a model") -> Iterator[None]:
    """Report whatever goes wrong while a file is parsed as that file's fault, with the cause."""
    try:
        yield
    except ModelFileError as error:
        raise ModelFileError(f"Cannot read {source} as {kind}: {error}.") from error
    except (BubsError, FileNotFoundError, PermissionError, IsADirectoryError):
        raise
    except Exception as error:
        # zipfile, pickle, json and NumPy fail on damaged bytes with nearly every class of error.
        raise ModelFileError(
            f"Cannot read {source} as {kind}: it is truncated, damaged or of another format "
            f"({type(error).__name__}: {str(error)[:200]})."
        ) from error
