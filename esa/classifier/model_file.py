"""The model file on disk. Of two processes that update one, the second is refused."""

import shutil
import warnings
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path

from esa.plumbing.files import PathLike, atomic, check_format, check_writable, copy_permissions, locked
from esa.plumbing.statefile import Damaged, State, checksum_in, read_state

FORMAT = 4
HISTORY = ["date", "what", "classes", "images"]


class ModelFiles:
    """Reads and writes one classifier's files, and remembers what each held."""

    def __init__(self) -> None:
        self._seen: dict[Path, str | None] = {}
        self.keeps_last = False
        """Whether a save keeps the model that it replaces, in a hidden file, for `undo`."""
        self.origin: Path | None = None
        """The file that was read. A new file that is made from it is no less private."""

    def watch(self, path: PathLike) -> None:
        """From now on, refuse to write over any change that another makes to this file."""
        file = Path(path).expanduser().resolve()
        self._seen[file] = checksum_in(file)

    def read(self, path: Path, reader: Callable[[Path], State] = read_state) -> State:
        """By default the tensors stay bytes, which needs no torch."""
        if not path.is_file():
            raise FileNotFoundError(f"There is no model file at {path}.")
        self.watch(path)  # First, so that a save in between counts as a change.
        try:
            saved = reader(path)
        except Damaged as error:
            advice = " The command esa undo brings back the model before it." if last_of(path).exists() else ""
            raise Damaged(f"{error}.{advice}") from None
        if not isinstance(saved, dict) or "model_format" not in saved:
            raise ValueError(f"{path} is not a model that Classifier.save wrote.")
        check_format(path, saved["model_format"], FORMAT)
        self.origin = path.resolve()
        return saved

    def write(self, content: State, path: Path) -> None:
        """If this raises an error, the model and what `undo` would bring back are as they were."""
        from esa.engine.state import save_state  # It loads torch.

        file = check_writable(path)
        file.parent.mkdir(parents=True, exist_ok=True)
        with locked(file), ExitStack() as keeping:
            self._check_replaceable(file, path)
            if self.keeps_last:
                shutil.copyfile(file, keeping.enter_context(atomic(last_of(file), like=file)))
            follows = checksum_in(file) if self.keeps_last else None
            like = file if file.exists() else self.origin
            save_state({"model_format": FORMAT, **content, "follows": follows}, path, like)
            self.watch(file)
            try:
                keeping.close()
            except OSError as error:
                warnings.warn(f"{path} is saved, but this change cannot be undone: {error}", stacklevel=3)
            for copy in (last_of(file), undone_of(file)):
                copy_permissions(file, copy)

    def _check_replaceable(self, file: Path, path: Path) -> None:
        if file.exists() and file.stat().st_size and file not in self._seen and not checksum_in(file):
            raise FileExistsError(f"{path} is no model, so it was left as it is. Save under another name.")
        if file in self._seen and checksum_in(file) not in (self._seen[file], None):
            raise FileExistsError(
                f"Another update has changed {path}, and saving would undo it. "
                "Load the file again and repeat this update, or save under another name."
            )


def undo(path: Path) -> None:
    """Put the last model back, in place of the one that followed it or of a damaged one."""
    file = check_writable(path)
    with locked(file):
        check_undo(path)
        with atomic(undone_of(file), like=file) as scratch:
            shutil.copyfile(file, scratch)
        copy_permissions(file, last_of(file))
        last_of(file).replace(file)


def check_undo(path: Path) -> State | None:
    """The content that `undo` would take back. None if that is damaged."""
    try:
        newer = ModelFiles().read(path)
    except Damaged:
        if not last_of(path).exists():
            raise
        newer = None
    if not last_of(path).exists() or (newer and newer.get("follows") != checksum_in(last_of(path))):
        raise ValueError(
            f"There is nothing to undo in {path}. Only the last change can be, if the command made it."
        )
    read_state(last_of(path))  # A damaged copy must not replace a whole model.
    return newer


def last_of(path: Path) -> Path:
    return path.resolve().with_name(f".{path.resolve().name}.last")


def undone_of(path: Path) -> Path:
    return last_of(path).with_suffix(".undone")
