"""From the content of any earlier model file to that of the present version."""

import re
from ast import literal_eval

from PIL import Image

from esa.classifier import examples
from esa.classifier.sample import Sample
from esa.classifier.trials import as_state, no_trials
from esa.data.dataset import image_id
from esa.images import likeness
from esa.images.scenes import stacked
from esa.plumbing.statefile import State

_QUOTED = r"""('(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*")"""


def migrated(saved: State) -> State:
    for version, step in ((3, _to_version_3), (4, _to_version_4)):
        saved = step(saved) if saved["model_format"] < version else saved
    return saved


def _to_version_4(saved: State) -> State:
    """Any level of unfamiliarity is that of another measure. The held-out images give a new one."""
    ledger = saved["ledger"]
    held_pixels = (each.permute(1, 2, 0).numpy() for each in ledger["held_images"])
    pixels = {image_id(each): each for each in held_pixels}
    held = Sample(list(pixels), ledger["held_labels"], ledger["held_images"])
    shown = examples.wanted([], dict(zip(held.ids, held.labels, strict=True)))
    pictures = {image: stacked([examples.as_webp(Image.fromarray(pixels[image]))], 1) for image in shown}
    ledger |= {"held": vars(held), "named": vars(Sample()), "examples": pictures}
    return saved | {"calibration": {"temperature": saved["temperature"]}, "past": as_state(no_trials())}


def _to_version_3(saved: State) -> State:
    # Version 1 has no scale, and must go on reading images as it did.
    saved = {"history": [], "scale": None, "scale_is_settled": True} | saved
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
