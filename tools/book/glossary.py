"""Links from each page's first use of a term to its entry in the glossary."""

import re
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from posixpath import normpath, splitext

from docutils import nodes
from sphinx.application import Sphinx
from sphinx.util.nodes import make_refnode

PAGE = "book/glossary"
# The glossary's other entries are everyday words too, so a link on each first use would often mislead.
LINKED = {
    "Task": r"tasks?",
    "Head": r"heads?",
    "Exemplar": r"exemplars?",
    "Long tail": r"long[ -]tail(?:s|ed)?",
    "Herding": r"herding",
    "Expert": r"experts?",
    "Logit": r"logits?(?! adjustment)",
    "Logit adjustment": r"logit adjustment",
    "Distillation": r"distillation",
    "Closed-form head": r"closed-form",
    "CutMix and mixup": r"CutMix|mixup",
    "Stem": r"stems?",
    "Imbalance factor": r"imbalance factors?",
    "Best baseline": r"best baseline",
}


@dataclass(frozen=True)
class Entry:
    definition: str
    page: str
    """Where the term is explained: the last link of its entry."""
    section: str


@cache
def entries() -> dict[str, Entry]:
    text = (Path(__file__).parents[2] / f"{PAGE}.md").read_text("utf-8")
    found = {}
    for term, body in re.findall(r"^### (.+)\n\n((?:.+\n)+)", text, re.MULTILINE):
        file, _, section = re.findall(r"\]\((.+?)\)", body)[-1].partition("#")
        first_sentence = re.split(r"(?<=\.) ", " ".join(body.split()))[0]
        found[term] = Entry(first_sentence, normpath(f"book/{splitext(file)[0]}"), section)
    return found


def _is_prose(text: nodes.Text) -> bool:
    above = text.parent
    while isinstance(above, nodes.emphasis | nodes.strong):
        above = above.parent
    return isinstance(above, nodes.paragraph)


def link_first_uses(app: Sphinx, page: nodes.document, name: str) -> None:
    if name in (PAGE, "book/bibliography"):
        return
    for term, pattern in LINKED.items():
        for text in filter(_is_prose, page.findall(nodes.Text)):
            if use := re.search(rf"(?<![\w-]){pattern}(?![\w-])", text, re.IGNORECASE):
                anchor, tip = nodes.make_id(term), entries()[term].definition
                link = make_refnode(app.builder, name, PAGE, anchor, nodes.Text(use[0]), tip)
                link["classes"].append("term")
                text.parent.replace(text, [nodes.Text(text[: use.start()]), link, nodes.Text(text[use.end() :])])
                break
