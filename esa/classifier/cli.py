"""The `esa` command's arguments and exit codes. The work is imported late, so that --help need not load torch."""

import argparse
import gc
import os
import signal
import sys
import warnings
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, redirect_stderr, redirect_stdout, suppress
from importlib.metadata import version
from pathlib import Path
from typing import Any, NoReturn, TextIO

from esa.classifier import quick

DONE, FAILED, MISUSED, INCOMPLETE, INTERRUPTED = 0, 1, 2, 3, 130
_STOPPING = signal.SIGINT, signal.SIGTERM
LABELLED = "a folder with a folder per class, or a CSV file of paths and labels"
STRICT = "exit with code 3 if any file was skipped"
UNLABELLED = "a folder, a CSV file of paths, or one image"


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(MISUSED, f"{self.prog}: {message}. See {self.prog} --help.\n")


def _parser() -> argparse.ArgumentParser:
    parser = _Parser(
        prog="esa",
        description="Learn classes from one folder of images after another, in one model file.",
        epilog="Exit codes: 0 done; 1 failed, and the model is as it was; 2 wrong arguments; "
        "3 done, but with --strict and files that were skipped.",
    )
    parser.add_argument("--version", action="version", version=f"esa {version('esa')}")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")

    def command(name: str, does: str, images: str = "", /, **others: str) -> argparse.ArgumentParser:
        one = commands.add_parser(name, help=does, description=f"{does.capitalize()}.", allow_abbrev=False)
        for argument, meaning in (
            {"model": "the model's file"} | ({"images": images} if images else {}) | others
        ).items():
            one.add_argument(argument, metavar=argument.upper(), help=meaning)
        if images:
            one.add_argument("--strict", action="store_true", help=STRICT)
            one.add_argument("--columns", metavar="PATH,LABEL", help="a CSV file's columns, by name or number")
        if images == LABELLED:
            one.add_argument("--level", metavar="N", help="how many folders down the classes lie")
        return one

    learn = command("learn", "learn from labelled images", LABELLED)
    learn.add_argument("--new", action="store_true", help="start the model; without this, it must exist")
    learn.add_argument("--dry-run", action="store_true", help="learn and report, but save nothing")
    learn.add_argument(
        "--evaluate-on", metavar="IMAGES", help="measure it on these, and fit its confidence to them"
    )
    new = learn.add_argument_group("with --new")
    new.add_argument("--backbone", help="mobilenet (the default), pretrained, patches, or a model's name or folder")
    new.add_argument("--method", help="one of the book's; without --backbone, it gets patches")
    new.add_argument("--memory", metavar="K", help="the most images that a replay method keeps (2000)")
    new.add_argument("--hold-out", metavar="N", help="the most images per class to keep aside (10)")
    new.add_argument("--options", metavar="A=1,B=2", help="the method's settings")

    predict = command("predict", "label images", UNLABELLED)
    predict.add_argument("--output", metavar="FILE.csv", help="by default, the table is printed as CSV")
    predict.add_argument("--sort-into", metavar="FOLDER", help="copy the images into a folder per predicted class")
    predict.add_argument("--unsure-below", default=0.5, metavar="P", help="sort less confident images apart (0.5)")
    predict.add_argument(
        "--prior", choices=["equal", "seen"], default="equal", help="how likely each class is taken to be"
    )

    review = command("review", "write a page on which to check the labels of images", UNLABELLED)
    review.add_argument("--output", default="review.html", metavar="FILE.html", help="the page (review.html)")
    review.add_argument("--first", default=300, metavar="N", help="how many images its first view has (300)")

    count = command("count", "estimate how many images of each class each folder holds")
    count.add_argument("folders", nargs="+", metavar="FOLDER", help=UNLABELLED)
    count.add_argument(
        "--checked", nargs="+", action="extend", default=[], metavar="FILE.csv", help="labels that a person checked"
    )
    count.add_argument("--output", metavar="FOLDER", help="write the table and a plot")
    count.add_argument("--strict", action="store_true", help=STRICT)

    evaluate = command("evaluate", "measure the model on labelled images that it has not learned", LABELLED)
    evaluate.add_argument(
        "--output", metavar="FOLDER", help="write the table, the confusion plot and the worst errors"
    )
    command("correct", "give learned images their right labels", LABELLED)
    command("rename", "rename a class, or merge it into another", old="the class", new="its new name")
    command("drop", "forget a class", name="the class")
    command("undo", "take back the last command that changed the model")
    command("info", "show the classes, their counts and the updates")
    command("export", "write the model as ONNX", file="the .onnx file")
    return parser


class _Unfailing:
    """A stream whose failure, or narrow encoding, stops no work."""

    def __init__(self, stream: TextIO | None) -> None:
        self.stream = stream or open(os.devnull, "w")  # noqa: PTH123, SIM115
        self.failure: OSError | None = None

    def __getattr__(self, name: str) -> Any:
        return getattr(self.stream, name)

    def write(self, text: str) -> int:
        encoding = self.stream.encoding or "utf-8"
        try:
            self.stream.write(text.encode(encoding, "backslashreplace").decode(encoding))
            self.stream.flush()
        except OSError as error:
            self.failure = None if isinstance(error, BrokenPipeError) else error  # As with `| head`.
            with suppress(OSError):  # Python would try again as it exits, and change the exit code.
                os.dup2(os.open(os.devnull, os.O_WRONLY), self.stream.fileno())
        return len(text)

    def flush(self) -> None:
        self.write("")


@contextmanager
def _without_collecting() -> Iterator[None]:
    """Looking for garbage among torch's modules, as they load and again at the exit, takes half a second."""
    is_first = "torch" not in sys.modules
    gc.disable()
    try:
        yield
    finally:
        if is_first:
            gc.freeze()
        gc.enable()


def _carry_out(given: dict[str, Any], out: _Unfailing) -> int:
    """Work, commit, and only then report. Once the commit has begun, only its own failure alters the code."""
    name, strict = given.pop("command"), given.pop("strict", False)
    quick.check_paths(name, model := Path(given.pop("model")).expanduser(), given)
    if name in quick.COMMANDS:
        outcome = quick.COMMANDS[name](model)
    else:
        with _without_collecting():
            from esa.classifier import commands

        outcome = commands.run(name, model, given)
    if outcome.commit:
        for each in _STOPPING:
            signal.signal(each, signal.SIG_IGN)
        outcome.commit()
    out.write(outcome.report and f"{outcome.report}\n")
    sys.stderr.write("".join(f"{line}\n" for line in outcome.remarks))
    if out.failure and not outcome.commit:  # Then the report was all that it had to give.
        raise out.failure
    return INCOMPLETE if strict and len(outcome.skipped) else DONE


def main(arguments: Sequence[str] | None = None) -> int:
    given: dict[str, Any] = vars(_parser().parse_args(arguments))
    out: Any = _Unfailing(sys.stdout)
    errors: Any = _Unfailing(sys.stderr)
    with redirect_stdout(out), redirect_stderr(errors), warnings.catch_warnings(), ExitStack() as restoring:
        for each in _STOPPING if arguments is not None else ():  # A caller in Python goes on afterwards.
            restoring.callback(signal.signal, each, signal.getsignal(each))
        try:
            return _carry_out(given, out)
        except (argparse.ArgumentError, ValueError, OSError, ImportError, MemoryError) as error:
            print("esa:", *(str(error) or "There is not enough memory.").split(), file=sys.stderr)
            return MISUSED if isinstance(error, argparse.ArgumentError) else FAILED
        except KeyboardInterrupt:
            print("esa: Interrupted.", file=sys.stderr)
            return INTERRUPTED


if __name__ == "__main__":
    sys.exit(main())
