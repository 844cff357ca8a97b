"""Results first, code last, and commands that can be copied one at a time."""

import re

from docutils import nodes

SET_UP_TAGS = {"tag_parameters", "tag_setup"}


def _command(text: str, *classes: str) -> nodes.literal_block:
    return nodes.literal_block(text, text, language="sh", classes=list(classes))


def move_set_up_to_the_end(page: nodes.document) -> None:
    cells = [cell for cell in page.findall(nodes.container) if SET_UP_TAGS & set(cell["classes"])]
    for cell in cells:
        cell.parent.remove(cell)
    if cells:
        next(page.findall(nodes.section)).extend([nodes.rubric(text="The set-up of this page"), *cells])


def one_command_per_block(page: nodes.document) -> None:
    for block in list(page.findall(nodes.literal_block)):
        if block.get("language") == "sh" and not block.astext().startswith("#!"):
            commands = re.split(r"(?<!\\)\n+", block.astext().strip())
            block.replace_self([_command(each, "command") for each in commands])


def say_how_to_remake_tables(page: nodes.document, name: str) -> None:
    for output in list(page.findall(nodes.raw)):
        if 'class="csv"' in output.astext():
            command = _command(f"papermill {name}.ipynb out.ipynb", "remake")
            output.parent.insert(output.parent.index(output) + 1, command)
