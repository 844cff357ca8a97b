"""The book's Sphinx extension: what every page gets, whatever its notebook or file says."""

from typing import Any

from docutils import nodes
from sphinx.application import Sphinx

from tools.book import glossary, layout, search


def _finish(app: Sphinx, page: nodes.document, name: str) -> None:
    layout.move_set_up_to_the_end(page)
    layout.one_command_per_block(page)
    layout.say_how_to_remake_tables(page, name)
    glossary.link_first_uses(app, page, name)


def _without_thebe(app: Sphinx, name: str, template: str, context: dict[str, Any], page: object) -> None:
    """Jupyter Book loads these scripts twice, which is an error, and the book has no live code that needs them."""
    scripts = context["script_files"]
    scripts[:] = [each for each in scripts if "thebe" not in f"{each.filename} {each.attributes}".lower()]


def setup(app: Sphinx) -> dict[str, bool]:
    app.connect("doctree-resolved", _finish)
    app.connect("html-page-context", _without_thebe, priority=900)
    app.connect("builder-inited", search.index_prose_only)
    return {"parallel_read_safe": True}
