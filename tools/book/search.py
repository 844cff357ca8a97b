"""A search index of the prose, in which the page that explains a term comes first."""

from typing import Any

from docutils import nodes
from sphinx import addnodes
from sphinx.application import Sphinx

from tools.book.glossary import entries


def _is_code_or_output(node: nodes.Node) -> bool:
    return isinstance(node, nodes.literal_block | nodes.raw | nodes.math_block)


def index_prose_only(app: Sphinx) -> None:
    """Sphinx has no event between writing a page and indexing it, so this wraps the builder's method."""
    builder: Any = app.builder
    if not (index_page := getattr(builder, "index_page", None)):
        return

    def index_prose(name: str, page: nodes.document, title: str) -> None:
        prose = page.deepcopy()
        for node in list(prose.findall(_is_code_or_output)):
            node.parent.remove(node)
        # The search ranks a main entry of the index above every other match.
        explained = [(term.lower(), entry.section) for term, entry in entries().items() if entry.page == name]
        prose.append(
            addnodes.index(entries=[("single", term, section, "main", None) for term, section in explained])
        )
        index_page(name, prose, title)

    builder.index_page = index_prose
