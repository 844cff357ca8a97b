"""Class names: one spelling for each, and those that look like a slip of the hand or of a spreadsheet."""

import re
import unicodedata
from collections.abc import Hashable, Iterable, Iterator
from urllib.parse import unquote

_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_MONTH = re.compile(rf"({'|'.join(_MONTHS)})(?:uary|ruary|ch|il|e|y|ust|t|tember|ober|ember)?")
SHORTEST_WITH_A_TYPO = 6  # Among shorter words, one letter makes another word.
TO_REVIEW = ("_unfamiliar", "_unsure")  # Where sorted images wait for a person. Neither is a class.
LEFT_BY_SYSTEMS = {"__macosx", "thumbs.db", "desktop.ini", "@eadir", "icon\r"}
_NOT_IN_A_FOLDERS_NAME = re.compile(r'[/\\:*?"<>|\x00-\x1f]|^\.|\.$|%(?=[0-9A-Fa-f]{2})')
_DEVICES_ON_WINDOWS = re.compile(r"(con|prn|aux|nul|com\d|lpt\d)(\..*)?")


def class_name(text: str) -> str:
    """macOS spells é as two characters, and pasted text brings spaces that look like the usual one or like none."""
    return re.sub(r"\s", " ", re.sub("[\u200b\ufeff]", "", unicodedata.normalize("NFC", text))).strip()


def spellings(classes: Iterable[str]) -> dict[str, str]:
    """Known classes by their `class_name`. An array or an older model may spell them otherwise."""
    classes = list(classes)
    return {class_name(name): name for name in classes} | {name: name for name in classes}


def folder_name(name: str, taken: bool = False) -> str:
    """A class's folder on any system. What cannot stand there is written as in a web address: < as %3C.

    `taken` says that another class has the name but for its case, so its letters must differ in some other way.
    """
    if taken:
        return "".join(_escaped(sign) if sign.isupper() or not sign.isalnum() else sign for sign in name)
    reserved = name.lower() in {*TO_REVIEW, *LEFT_BY_SYSTEMS} or _DEVICES_ON_WINDOWS.fullmatch(name.lower())
    name = _NOT_IN_A_FOLDERS_NAME.sub(lambda sign: _escaped(sign[0]), name)
    return _escaped(name[0]) + name[1:] if reserved else name


def _escaped(sign: str) -> str:
    return "".join(f"%{byte:02X}" for byte in sign.encode(errors="surrogateescape"))


def class_of_folder(folder: str) -> str:
    """The way back from `folder_name`. Any other name with a % in it stays as it is."""
    name = unquote(folder)
    return name if folder in (folder_name(name), folder_name(name, taken=True)) else folder


def similar_names(new: Iterable[str], old: Iterable[str] = ()) -> list[tuple[str, str]]:
    """Each new name with an earlier one that looks like the same class."""
    earlier: dict[Hashable, str] = {}
    pairs, known = [], list(old)
    for position, name in enumerate([*known, *sorted(new)]):
        text = unicodedata.normalize("NFKD", name.casefold())
        forms = [*_as_number(text), *_as_date(text), *_as_words(name)]
        if position >= len(known):
            pairs += [(name, earlier[form]) for form in forms if form in earlier][:1]
        for form in forms:
            earlier.setdefault(form, name)
    return pairs


def _as_words(name: str) -> Iterator[Hashable]:
    """Its letters, whole and with each of a long word's left out, so that two names a typo apart share a form.

    Another number, sign or short word means another class, as in typeD and typeE.
    """
    numbers = tuple(found.lstrip("0") for found in re.findall(r"\d+|[<>+]|-$", name))
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name)
    plain = "".join(sign for sign in unicodedata.normalize("NFKD", spaced) if not unicodedata.combining(sign))
    words = [_singular(word) for word in re.findall(r"[^\W\d_]+", plain.casefold())]
    yield numbers, "".join(words)
    yield numbers, re.sub(r"[\W\d_]", "", plain.casefold())
    for place, word in enumerate(words):
        for at in range(len(word)) if len(word) >= SHORTEST_WITH_A_TYPO else ():
            yield numbers, "".join([*words[:place], word[:at], word[at + 1 :], *words[place + 1 :]])


def _singular(word: str) -> str:
    """Without doubled letters too. A short word may be a code or a Roman numeral."""
    return word if len(word) <= 3 or set(word) <= set("ivx") else re.sub(r"(.)\1+", r"\1", word).removesuffix("s")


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
