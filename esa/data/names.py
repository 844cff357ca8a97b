"""Class names: one spelling for each, and those that look like a slip of the hand or of a spreadsheet."""

import re
import unicodedata
from collections.abc import Hashable, Iterable, Iterator

_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_MONTH = re.compile(rf"({'|'.join(_MONTHS)})(?:uary|ruary|ch|il|e|y|ust|t|tember|ober|ember)?")
SHORTEST_WITH_A_TYPO = 6  # Among shorter words, one letter makes another word.


def class_name(text: str) -> str:
    """macOS spells é as two characters, and pasted text brings spaces that look like the usual one or like none."""
    return re.sub(r"\s", " ", re.sub("[\u200b\ufeff]", "", unicodedata.normalize("NFC", text))).strip()


def spellings(classes: Iterable[str]) -> dict[str, str]:
    """Known classes by their `class_name`. An array or an older model may spell them otherwise."""
    classes = list(classes)
    return {class_name(name): name for name in classes} | {name: name for name in classes}


def similar_names(new: Iterable[str], old: Iterable[str] = ()) -> list[tuple[str, str]]:
    """Each new name with an earlier one that looks like the same class."""
    earlier: dict[Hashable, str] = {}
    pairs, known = [], list(old)
    for position, name in enumerate([*known, *sorted(new)]):
        text = unicodedata.normalize("NFKD", name.casefold())
        forms = [*_as_number(text), *_as_date(text), *_as_word(text)]
        if position >= len(known):
            pairs += [(name, earlier[form]) for form in forms if form in earlier][:1]
        for form in forms:
            earlier.setdefault(form, name)
    return pairs


def _as_word(text: str) -> Iterator[Hashable]:
    """Its letters, whole and with each left out, so that two words a typo apart share a form.

    Other numbers mean another class.
    """
    numbers = tuple(digits.lstrip("0") for digits in re.findall(r"\d+", text))
    letters = re.sub(r"(.)\1+", r"\1", re.sub(r"[\W\d_]|s$", "", text))
    yield numbers, letters
    if len(letters) >= SHORTEST_WITH_A_TYPO:
        yield from ((numbers, letters[:at] + letters[at + 1 :]) for at in range(len(letters)))


def _as_number(text: str) -> Iterator[Hashable]:
    if re.fullmatch(r"[+-]?(\d+[.,]?\d*|[.,]\d+)(e[+-]?\d+)?", text):
        yield "number", float(text.replace(",", "."))


def _as_date(text: str) -> Iterator[Hashable]:
    """A spreadsheet turns 1-2 into 02-Jan or 2/1/2025, and SEPT2 into 2-Sep."""
    written = re.findall(r"\d+|[^\W\d_]+", text)
    parts = [str(_MONTHS.index(month[1]) + 1) if (month := _MONTH.fullmatch(each)) else each for each in written]
    if len(parts) == 3 and all(map(str.isdecimal, parts)) and max(map(len, parts)) == 4:
        parts = [each for each in parts if len(each) < 4]
    if len(parts) == 2 and all(map(str.isdecimal, parts)):
        numbers = [each.lstrip("0") for each in parts]
        yield "date", *numbers
        if parts != written:  # Then the order depends on the spreadsheet's country.
            yield "date", *reversed(numbers)
