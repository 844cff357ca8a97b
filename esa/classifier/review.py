"""The page on which a person checks labels. It is one file, with its pictures, style and script inside."""

import hashlib
import json
from base64 import b64encode
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from importlib.resources import files as resources
from pathlib import Path
from typing import Annotated, Any

import numpy as np
import pandas as pd
from pydantic import Field

from esa.checks import PositiveCount
from esa.classifier import examples, origins, triage
from esa.classifier.knowledge import Knowledge
from esa.classifier.predictions import Labeller, usable
from esa.classifier.reading import Reading
from esa.plumbing.editable import check_unedited, write_outputs
from esa.plumbing.files import PathLike
from esa.plumbing.progress import counted

PER_PAGE = 2500  # Few enough to mail, and to scroll through smoothly.
SIDE = 256
FirstView = Annotated[PositiveCount, Field(le=PER_PAGE)]
Section = dict[str, Any]


@dataclass(frozen=True, eq=False, repr=False)
class Review:
    """What `Classifier.review` wrote."""

    pages: Sequence[Path]
    images: pd.DataFrame
    """The predictions, with `why` an image is in the first view, and the `chance` that it had of that."""
    skipped: pd.DataFrame
    """The path of each file that was left out, and the reason."""

    @property
    def summary(self) -> str:
        first, drawn = (self.images["why"] != "").sum(), (self.images["why"] == "random").sum()
        more = f" A page holds {PER_PAGE:,}, so the rest go on up to {self.pages[-1]}." * (len(self.pages) > 1)
        return (
            f"Images: {len(self.images):,}. Unfamiliar: {self.images['unfamiliar'].sum():,}.{more}\n"
            f"Open {self.pages[0]} in a browser. "
            f"Its first view has {first:,} images, {drawn:,} of them drawn at random."
        )

    def __repr__(self) -> str:
        return self.summary


def check_page_name(path: PathLike) -> Path:
    if Path(path).suffix.lower() not in (".html", ".htm"):
        raise ValueError(f"The page's name should end in .html, and is {path}.")
    return Path(path).expanduser()


def page_names(output: Path, images: int) -> list[Path]:
    return [output, *(output.with_stem(f"{output.stem}-{page + 1}") for page in range(1, -(-images // PER_PAGE)))]


def write_review(
    knowledge: Knowledge,
    source: object,
    files: Sequence[Path],
    reading: Reading,
    output: Path,
    first: int,
    like: Path | None,
) -> Review:
    for name in page_names(output, len(files)):
        check_unedited(name)
    labeller, batches = Labeller(knowledge), []
    labeller.on_batch = lambda looks: batches.append(triage.sketched(looks))
    table, skipped = usable(source, labeller.table(files, reading))
    table, sketches = table.join(triage.first_view(table, first)), np.concatenate(batches)
    order = (
        table.assign(later=table["why"] == "", known=~table["unfamiliar"])
        .sort_values(["later", "known", "label"])
        .index
    )
    names = page_names(output, len(table))
    with counted(None, "Drawing", total=len(table)) as bar:
        for page, name in enumerate(names):
            rows = order[page * PER_PAGE : (page + 1) * PER_PAGE]
            content = _content(table.loc[rows].reset_index(drop=True), sketches[rows], knowledge, reading)
            write_outputs({name: _html(content | {"name": name.stem})}, like)
            bar.update(len(rows))
    return Review(names, table, skipped)


def _content(table: pd.DataFrame, sketches: np.ndarray, knowledge: Knowledge, reading: Reading) -> dict[str, Any]:
    paths = [Path(each).absolute() for each in table["path"]]
    images = table[["label", "confidence", "why", "chance"]].assign(path=[_text(each) for each in paths]).round(6)
    known = defaultdict(list)
    for image, picture in knowledge.ledger.examples.items():
        known[knowledge.ledger.labels[image]].append(b64encode(picture).decode())
    return {
        "format": origins.FORMAT,
        "key": hashlib.sha256(json.dumps(images["path"].tolist()).encode()).hexdigest(),
        "classes": sorted(knowledge.learner.classes),
        "examples": [[name, each[: examples.PER_CLASS]] for name, each in known.items()],
        "images": images.to_dict("records"),
        "pictures": [b64encode(each).decode() for each in examples.drawn(paths, reading, SIDE)],
        "views": _views(table, sketches),
    }


def _views(table: pd.DataFrame, sketches: np.ndarray) -> list[dict[str, Any]]:
    def section(title: str, rows: np.ndarray, label: str | None = None) -> Section:
        return {"title": title, "label": label, "rows": triage.by_likeness(rows, sketches)}

    def unfamiliar(part: pd.DataFrame) -> list[Section]:
        found, alone = triage.groups(part.index[part["unfamiliar"]].to_numpy(), sketches)
        titled = [(f"Unfamiliar, group {number}", rows) for number, rows in enumerate(found, 1)]
        return [section(title, rows) for title, rows in [*titled, ("Unfamiliar, in no group", alone)] if len(rows)]

    def by_class(part: pd.DataFrame) -> list[Section]:
        classes = part[~part["unfamiliar"]].groupby("label")
        return [section(str(name), each.index.to_numpy(), str(name)) for name, each in classes]

    first = table[table["why"] != ""]
    views = [("Check these first", unfamiliar(first) + by_class(first)), ("All unfamiliar", unfamiliar(table))]
    views += [(each["title"], [each]) for each in by_class(table)]
    return [{"title": title, "sections": sections} for title, sections in views if sections]


def _text(path: Path) -> str:
    """As a CSV file writes a name that is no Unicode."""
    return str(path).encode(errors="backslashreplace").decode()


def _html(content: dict[str, Any]) -> bytes:
    folder = resources("esa.classifier") / "page"
    page, style, script = ((folder / f"review.{kind}").read_text("utf-8") for kind in ("html", "css", "js"))
    data = json.dumps(content).replace("<", r"\u003c")  # No name can then end the script.
    return page.replace("/* style */", style).replace("/* script */", script).replace("/* data */", data).encode()
