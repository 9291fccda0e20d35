"""Makes a finished figure show its text as it is, whatever the script and whatever Matplotlib's settings."""

from functools import cache

from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties, findfont, fontManager, get_font
from matplotlib.text import Text

from shrinkwise.plots.text import shortened

SHORTEST_ESCAPED = 26


def letter_for_letter(figure: Figure) -> None:
    """Keep text from TeX, and borrow missing letters from installed fonts. One that no font has becomes its escape."""
    for text in figure.findobj(Text):
        text.set(usetex=False, parse_math=True)  # only then is the `\\$` of `plain` a dollar sign
        words = text.get_text()
        if words.isascii():
            continue
        font = get_font(findfont(text.get_fontproperties()))
        lenders = {letter: _family_with(letter) for letter in words if not font.get_char_index(ord(letter))}
        text.set_fontfamily(list(dict.fromkeys([*text.get_fontfamily(), *filter(None, lenders.values())])))
        if escapes := {ord(letter): ascii(letter)[1:-1] for letter, family in lenders.items() if family is None}:
            text.set_text(shortened(words.translate(escapes), max(len(words), SHORTEST_ESCAPED)))


@cache
def _family_with(letter: str) -> str | None:
    families = {font.name for font in fontManager.ttflist if font.weight == 400 and font.style == "normal"}
    for family in sorted(families, key=lambda name: ("Sans" not in name, "Mono" in name, name)):
        font = get_font(findfont(FontProperties(family=[family])))
        if font.get_char_index(ord(letter)) and "Last Resort" not in family:  # which has a box for every letter
            return family
    return None
