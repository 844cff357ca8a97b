"""The model file on disk. Of two processes that update one, the second is refused."""

from pathlib import Path

from esa.engine.state import State, checksum_in, load_state, save_state
from esa.files import PathLike, check_format, check_writable, locked

FORMAT = 2


class ModelFiles:
    """Reads and writes one classifier's files, and remembers what each held."""

    def __init__(self) -> None:
        self._seen: dict[Path, str | None] = {}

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
            if file in self._seen and checksum_in(file) not in (self._seen[file], None):
                raise FileExistsError(
                    f"Another update has changed {path}, and saving would undo it. "
                    "Load the file again and repeat this update, or save under another name."
                )
            save_state({"model_format": FORMAT, **content}, path)
            self.watch(file)
