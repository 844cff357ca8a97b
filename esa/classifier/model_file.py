"""The model file on disk. Of two processes that update one, the second is refused."""

import shutil
from pathlib import Path

from esa.engine.state import State, checksum_in, load_state, save_state
from esa.files import PathLike, atomic, check_format, check_writable, locked

FORMAT = 2


class ModelFiles:
    """Reads and writes one classifier's files, and remembers what each held."""

    def __init__(self) -> None:
        self._seen: dict[Path, str | None] = {}
        self.keeps_last = False
        """Whether a save keeps the model that it replaces, in a hidden file, for `undo`."""

    def watch(self, path: PathLike) -> None:
        """From now on, refuse to write over any change that another makes to this file."""
        file = Path(path).expanduser().resolve()
        self._seen[file] = checksum_in(file)

    def read(self, path: Path) -> State:
        if not path.is_file():
            raise FileNotFoundError(f"There is no model file at {path}.")
        self.watch(path)  # First, so that a save in between counts as a change.
        saved = load_state(path)
        if not isinstance(saved, dict) or "model_format" not in saved:
            raise ValueError(f"{path} is not a model that Classifier.save wrote.")
        check_format(path, saved["model_format"], FORMAT)
        return saved

    def write(self, content: State, path: Path) -> None:
        file = check_writable(path)
        file.parent.mkdir(parents=True, exist_ok=True)
        with locked(file):
            self._check_unchanged(file, path)
            last = _beside(file, "last")
            if self.keeps_last:
                with atomic(last) as scratch:
                    shutil.copy(file, scratch)
            save_state(
                {"model_format": FORMAT, **content, "follows": checksum_in(last) if self.keeps_last else None}, path
            )
            self.watch(file)

    def undo(self, path: Path) -> Path:
        """Put the last model back. Returns the file that now holds the newer one."""
        file = check_writable(path)
        last, undone = _beside(file, "last"), _beside(file, "undone")
        with locked(file):
            self._check_unchanged(file, path)
            if not last.exists() or load_state(file).get("follows") != checksum_in(last):
                raise ValueError(
                    f"There is nothing to undo in {path}. Only the last change can be, if the command made it."
                )
            load_state(last)  # A damaged copy must not replace a whole model.
            with atomic(undone) as scratch:
                shutil.copy(file, scratch)
            last.replace(file)
        return undone

    def _check_unchanged(self, file: Path, path: Path) -> None:
        if file in self._seen and checksum_in(file) not in (self._seen[file], None):
            raise FileExistsError(
                f"Another update has changed {path}, and saving would undo it. "
                "Load the file again and repeat this update, or save under another name."
            )


def _beside(file: Path, kind: str) -> Path:
    return file.with_name(f".{file.name}.{kind}")
