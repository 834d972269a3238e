"""Users' text as identifiers, strings and comments, in which it can only ever be text."""

import re
import unicodedata
from collections.abc import Iterable

from dapgc.errors import DapgcError

_MAX_NAME = 100
_MAX_C99_STRING = 4095
_MAX_COMMENT = 120
# Signs that tell labels such as <=50K and >50K, or -1 and 1, apart.
_SIGNS = {"<=": " LE ", ">=": " GE ", "<": " LT ", ">": " GT ", r"\+": " PLUS ", r"^-(?=\d)": " MINUS "}


def _words(text: str) -> str:
    plain = "".join(char for char in unicodedata.normalize("NFKD", text) if not unicodedata.combining(char))
    return "_".join(re.findall("[A-Za-z0-9]+", plain))


def c_prefix(name: str) -> str:
    """The identifier that names the files and starts every symbol."""
    words = _words(name)
    if not 0 < len(words) <= _MAX_NAME:
        raise DapgcError(f"the name {name[:_MAX_NAME]!r} must have 1 to {_MAX_NAME} ASCII letters or digits")
    return f"model_{words}" if words[0].isdigit() else words


def constant_word(text: str, index: int) -> str:
    """Part of a constant's name. `index` stands in for text with no ASCII letter or digit."""
    for sign, word in _SIGNS.items():
        text = re.sub(sign, word, text)
    return _words(text).upper()[:_MAX_NAME].rstrip("_") or str(index)


def distinct(names: Iterable[str]) -> list[str]:
    """The names with repeats numbered. Earlier ones keep theirs, so adding a label renames none."""
    taken: dict[str, int] = {}
    for name in names:
        candidate = name
        while candidate in taken:
            taken[name] += 1
            candidate = f"{name}_{taken[name]}"
        taken[candidate] = 1
    return list(taken)


def c_string(text: str) -> str:
    """An initialiser for a char array that holds the text in UTF-8."""
    data = text.encode()
    if len(data) >= _MAX_C99_STRING:
        return "{" + ", ".join(f"'\\{byte:o}'" for byte in data) + "}"
    # An escaped ? cannot start a trigraph, and three octal digits cannot swallow the next character.
    escaped = ("\\" * (byte in b'"\\?') + chr(byte) if 32 <= byte < 127 else f"\\{byte:03o}" for byte in data)
    return f'"{"".join(escaped)}"'


def c_comment(text: str) -> str:
    """The text in quotes, on one line, with nothing that could open or close a comment."""
    shown = repr(text if len(text) <= _MAX_COMMENT else text[:_MAX_COMMENT] + "...")
    return re.sub(r"(?<=\*)(?=/)|(?<=/)(?=\*)|(?<=\?)(?=\?)", r"\\", shown)
