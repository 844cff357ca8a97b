"""From the content of any earlier model file to that of the present version."""

import re
from ast import literal_eval

from esa.engine.state import State
from esa.images import likeness
from esa.images.scenes import stacked

_QUOTED = r"""('(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*")"""


def migrated(saved: State) -> State:
    if saved["model_format"] >= 3:
        return saved
    # Version 1 has no scale, and must go on reading images as it did. Some files hold an "unfamiliar_above",
    # which is a level of another measure.
    saved = {"history": [], "scale": None, "scale_is_settled": True, "strange_above": None} | saved
    saved["ledger"] = {"thumbnails": stacked([]), "likenesses": stacked([], likeness.BYTES)} | saved["ledger"]
    if saved["weights"]:
        saved["settings"] |= {"own_conventions": False}
        # The file's checksum covers the weights. In version 1, the stem's digest also covered random ones.
        saved["learner"].get("stem", {}).pop("digest", None)
    return saved | {"checks_aligning": False, "dropped": {}, "former_names": _former_names(saved)}


def _former_names(saved: State) -> dict[str, str]:
    """Only the history tells of them."""
    former: dict[str, str] = {}
    for _, what, *_ in saved["history"]:
        if change := re.fullmatch(rf"(?:renamed|merged) {_QUOTED} (?:to|into) {_QUOTED}", what):
            old, new = map(literal_eval, change.groups())
            former = {name: new if now == old else now for name, now in former.items()} | {old: new}
    classes = saved["learner"].get("classes", [])
    return {old: new for old, new in former.items() if new in classes and old not in classes}
