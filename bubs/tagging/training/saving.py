"""Where a run writes its tagger, so that it never replaces a file by an unfinished one."""

from itertools import count
from pathlib import Path

from bubs.models.tagger import TaggerModel, write_tagger


class TaggerOutput:
    """A run's output file. While an earlier file has that name, the epochs go beside it.

    Attributes:
        unfinished: The file that holds the best epoch so far, once there is one.
    """

    def __init__(self, path: Path) -> None:
        self.path = self._interim = path
        self.unfinished: Path | None = None
        for number in count(1):
            if not self._interim.exists():
                break
            # An earlier run's unfinished file may be what this one starts from.
            mark = "unfinished" if number == 1 else f"unfinished-{number}"
            self._interim = path.with_name(f"{path.stem}.{mark}.npz")

    def save_unfinished(self, tagger: TaggerModel) -> None:
        if self.path.exists() and not self.path.is_file():
            return  # A pipe or a device takes only the result.
        write_tagger(tagger, self._interim)
        self.unfinished = self._interim

    def save_finished(self, tagger: TaggerModel) -> None:
        write_tagger(tagger, self.path)
        if self._interim != self.path:
            self._interim.unlink(missing_ok=True)
        self.unfinished = None
