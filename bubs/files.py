"""Writing files so that a reader never meets half of one, and two runs never share a folder."""

import errno
import glob
import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import TypeAlias

PathLike: TypeAlias = str | os.PathLike[str]

_FOLDER_LOCK = ".bubs.lock"
_PARTIAL = ".partial"
_NAME_CHARACTERS = 48  # So that a temporary's name fits wherever its target's does.
_NO_ROOM = (errno.ENOSPC, errno.EFBIG, errno.EDQUOT)


def user_path(path: PathLike) -> Path:
    """Return a path that a user gave, with `~` as the home folder."""
    if isinstance(path, Path) and not str(path).startswith("~"):
        return path
    return Path(os.path.expanduser(path))  # Unlike pathlib's, it accepts a name like `~$a.txt`.


@contextmanager
def replacing(path: PathLike) -> Iterator[Path]:
    """Yield a temporary path that becomes `path` once the block has ended without an error.

    A link is followed, and a pipe or a device is yielded as it is.
    """
    target = user_path(path)
    if target.is_dir():
        raise IsADirectoryError(f"{target} is a folder. Name a file to write.")
    if target.exists() and not target.is_file():
        with _blaming(path, target):
            yield target
        return
    target = target.resolve()
    with _temporary_for(target) as temporary, _blaming(path, temporary):
        yield temporary
        with temporary.open("rb+") as written:
            os.fsync(written.fileno())
        if target.exists():
            shutil.copymode(target, temporary)
        temporary.replace(target)


@contextmanager
def new_folder(path: PathLike) -> Iterator[Path]:
    """Like `replacing`, for a folder that is written whole. One with content is refused."""
    target = user_path(path).resolve()
    if target.is_file() or any(target.glob("*")):
        raise FileExistsError(f"{path} is in use. Name a new folder.")
    with _temporary_for(target) as temporary, _blaming(path, temporary):
        temporary.mkdir()
        yield temporary
        with suppress(FileNotFoundError):
            target.rmdir()  # Windows replaces no folder, not even an empty one.
        temporary.replace(target)


@contextmanager
def locked(folder: PathLike) -> Iterator[Path]:
    """Make a folder, and keep other runs out of it. The lock ends with its process."""
    path = user_path(folder)
    is_new = not path.exists()
    path.mkdir(parents=True, exist_ok=True)
    with _holding(path / _FOLDER_LOCK) as is_ours:
        if not is_ours:
            raise FileExistsError(
                f"Another run is writing to {folder}. Wait for it to end, or name another folder."
            )
        _remove_leftovers(path, "*")
        try:
            yield path
        finally:
            if is_new and not contents(path):
                shutil.rmtree(path, ignore_errors=True)


def contents(folder: Path) -> list[Path]:
    """List a folder without the locks and temporary files of this module."""
    ours = (_FOLDER_LOCK, _PARTIAL, f"{_PARTIAL}.lock")
    return [path for path in folder.glob("*") if not path.name.endswith(ours)]


@contextmanager
def _temporary_for(target: Path) -> Iterator[Path]:
    folder, name = target.parent, target.name[:_NAME_CHARACTERS]
    folder.mkdir(parents=True, exist_ok=True)
    # A locked folder was cleaned whole. Listing it for each of its shards would be quadratic.
    if not (folder / _FOLDER_LOCK).exists():
        _remove_leftovers(folder, glob.escape(name))
    temporary = folder / f".{name}.{secrets.token_hex(4)}{_PARTIAL}"
    with _holding(Path(f"{temporary}.lock")):
        try:
            yield temporary
        finally:
            _remove(temporary)


def _remove_leftovers(folder: Path, name: str) -> None:
    """Remove the temporary files of killed writers. A live one holds its file's lock."""
    temporaries = folder.glob(f".{name}.{'[0-9a-f]' * 8}{_PARTIAL}*")
    for leftover in {str(path).removesuffix(".lock") for path in temporaries}:
        with _holding(Path(f"{leftover}.lock")) as is_ours:
            if is_ours:
                _remove(Path(leftover))


def _remove(path: Path) -> None:
    shutil.rmtree(path, ignore_errors=True)
    with suppress(OSError):
        path.unlink()


@contextmanager
def _holding(lock: Path) -> Iterator[bool]:
    """Yield whether nobody else holds a lock, which is then held and leaves no file."""
    import filelock  # It is slow to import, and most programs write nothing.

    with ExitStack() as stack:
        is_ours = True
        try:
            stack.enter_context(filelock.FileLock(lock, timeout=0))
        except filelock.Timeout:
            is_ours = False
        except (OSError, NotImplementedError):
            pass  # Some file systems have no locks. Any other fault recurs in the write itself.
        if is_ours:
            stack.callback(_remove, lock)
        yield is_ours


@contextmanager
def _blaming(path: PathLike, written: Path) -> Iterator[None]:
    """Name the user's file in a failed write, whose error names a temporary file or none."""
    try:
        yield
    except OSError as error:
        is_unnamed = error.filename is None and error.errno in _NO_ROOM
        if error.errno and (is_unnamed or str(error.filename).startswith(str(written))):
            raise OSError(error.errno, os.strerror(error.errno), os.fspath(path)) from error
        raise
