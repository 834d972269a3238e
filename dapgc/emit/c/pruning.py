"""Leaving out of C what its chip does not run, and the helpers that nothing calls."""

import re
from collections.abc import Mapping

_DIRECTIVE = re.compile(r"#(if|elif|else|endif)\b ?(.*)")
_COMMENT_OR_STRING = re.compile(r'/\*.*?\*/|"(?:\\.|[^"\\])*"', re.DOTALL)
# The name of a macro, a type, or a function or an array at the start of a line.
_DEFINED = re.compile(r"^(?:#define (\w+)|typedef [^\n]* (\w+);|\w[\w *]*?(\w+)[(\[])", re.MULTILINE)


def settled(text: str, known: Mapping[str, bool]) -> str:
    """The text without the `#if` lines whose conditions are known, and without their untaken branches.

    Conditions are spelled with `#if`, never `#ifdef`. If one is known, so is each `#elif` that is reached.
    """
    lines = []
    # For each open `#if`: None if it stays, or else whether its branch is "taken", "awaited" or "passed".
    states: list[str | None] = []
    for line in text.splitlines(keepends=True):
        word, condition = found.groups() if (found := _DIRECTIVE.match(line)) else ("", "")
        if word == "if":
            states.append("awaited" if condition in known else None)
        is_settled = bool(word and states[-1])
        if word == "endif":
            states.pop()
        elif is_settled and states[-1] != "awaited":
            states[-1] = "passed"
        elif is_settled and (word == "else" or known[condition]):
            states[-1] = "taken"
        if not is_settled and all(state in (None, "taken") for state in states):
            lines.append(line)
    return "".join(lines)


def used_helpers(helpers: str, rest: str) -> str:
    """The paragraphs of `helpers` that define a name which `rest`, or a later one that is kept, uses."""
    used = set(re.findall(r"\w+", _COMMENT_OR_STRING.sub("", rest)))
    text = ""
    for paragraph in reversed(re.split(r"\n\n+", helpers.strip())):
        code = _COMMENT_OR_STRING.sub("", paragraph)
        if used.intersection("".join(names) for names in _DEFINED.findall(code)):
            used.update(re.findall(r"\w+", code))
            # Macros of one line stand together.
            gap = "\n" if code.strip().startswith("#define") and text.startswith("#define") else "\n\n"
            text = paragraph + gap + text
    return text
