"""Numbers as spreadsheets show them: 1234.56, 1.234,56, 1 234,56, $1,234.56 or (12.50)."""

import re

CURRENCIES = "$\N{EURO SIGN}\N{POUND SIGN}\N{YEN SIGN}\N{INDIAN RUPEE SIGN}"
MARKS = ".", ","
_LOOKALIKES = str.maketrans(
    "\N{MINUS SIGN}\N{NO-BREAK SPACE}\N{NARROW NO-BREAK SPACE}\N{RIGHT SINGLE QUOTATION MARK}",
    "-  '",
    CURRENCIES,
)
_SIGNED = re.compile(r"\((?P<bracketed>.*)\)|(?P<trailing>.*)-|- *(?P<leading>.*)|\+?(?P<plus>.*)")
_UNSIGNED = {
    mark: re.compile(
        rf"(?=[{mark}]?[0-9])"
        rf"(?P<whole>[0-9]{{0,40}}|[1-9][0-9]{{0,2}}(?:[{other} '][0-9]{{3}}){{1,12}})"
        rf"(?:[{mark}](?P<fraction>[0-9]{{0,40}}))?(?P<exponent>[eE][-+]?[0-9]{{1,3}})?"
    )
    for mark, other in (MARKS, MARKS[::-1])
}
_GROUPING = str.maketrans("", "", ".,' ")
_LIKE_THOUSANDS = re.compile(r"-?[1-9][0-9]{0,2}\.[0-9]{3}")
PLAIN = re.compile(r"-?[0-9]{1,40}(?:\.[0-9]{1,40})?(?:e[-+][0-9]{1,3})?")


def spelled_plainly(cell: str, mark: str) -> str | None:
    """Return the number in a cell as Python spells it, if it is one under this decimal mark."""
    if mark == "." and PLAIN.fullmatch(cell):
        return cell
    signed = _SIGNED.fullmatch(cell.translate(_LOOKALIKES).strip())
    found = signed and _UNSIGNED[mark].fullmatch(signed[signed.lastgroup or 0].strip())
    if not signed or not found:
        return None
    sign = "" if signed.lastgroup == "plus" else "-"
    fraction = f".{found['fraction']}" if found["fraction"] else ""
    return f"{sign}{found['whole'].translate(_GROUPING) or 0}{fraction}{found['exponent'] or ''}"


def is_numeral(cell: str) -> bool:
    """Return whether a cell holds a number, under either decimal mark."""
    return any(spelled_plainly(cell, mark) for mark in MARKS)


def unmistakable(numeral: str) -> str:
    """Return 1.234 as 1.2340, which nobody takes for a thousand."""
    return numeral + "0" * bool(_LIKE_THOUSANDS.fullmatch(numeral))
