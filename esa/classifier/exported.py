"""The side of an exported model that needs no ONNX library: its name, and the reading of its images."""

import json
from pathlib import Path
from typing import Any

import numpy as np

from esa.classifier.reading import Reading
from esa.images.decoding import Unreadable
from esa.plumbing.files import PathLike


def check_onnx_name(path: PathLike) -> None:
    if Path(path).suffix.lower() != ".onnx":
        raise ValueError(f"The exported file's name should end in .onnx, and is {path}.")


def read_image(path: PathLike, session: Any) -> np.ndarray:
    """A file as the input `image` of an exported model, given its onnxruntime session."""
    about = session.get_modelmeta().custom_metadata_map
    if "reading" not in about:
        raise ValueError("This ONNX file does not say how its images are read. Export the model again.")
    reading = Reading.restored(json.loads(about["reading"]))
    try:
        return np.asarray(reading.fit_for(path, [Path(path)]).decoded(Path(path)))
    except Unreadable as reason:
        raise Unreadable(f"{path} cannot be read: {reason}.") from None
