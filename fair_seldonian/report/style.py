"""The look that all plots share: settings, fonts, colours and legends, and their way into bytes."""

import io
import logging
import math
import threading
import unicodedata
import warnings
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cache
from itertools import product
from typing import Any

import matplotlib.style
import numpy as np
from matplotlib.artist import Artist
from matplotlib.figure import Figure, SubFigure
from matplotlib.font_manager import FontProperties, findfont, findSystemFonts, fontManager
from matplotlib.ft2font import FT2Font

from .text import visible

DPI = 300
INK = "#1b1f24"
MUTED = "#57606a"

_STYLE: dict[Any, Any] = {
    "text.parse_math": False,  # "$50K to $75K" is a group's name, not a formula
    "font.size": 8,
    "text.color": INK,
    "axes.titlesize": 8.5,
    "axes.titlelocation": "left",
    "axes.titley": 1,  # or Matplotlib measures each panel again and again to place its title
    "axes.edgecolor": MUTED,
    "axes.linewidth": 0.6,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.axisbelow": True,
    "axes.formatter.useoffset": False,
    "axes.grid": True,
    "axes.grid.axis": "y",
    "grid.color": "#e3e6ea",
    "grid.linewidth": 0.5,
    "xtick.labelsize": 7.5,
    "ytick.labelsize": 7.5,
    "xtick.major.width": 0.6,
    "ytick.major.width": 0.6,
    "legend.frameon": False,
    "legend.columnspacing": 1.6,
    "pdf.fonttype": 42,  # publishers refuse Type 3 fonts
    "svg.fonttype": "none",  # the browser sets the text, so every script shows
    "svg.hashsalt": "fair-seldonian",
}
# Without dates, the same results give the same bytes.
_METADATA: dict[str, dict[str, None]] = {"pdf": {"CreationDate": None}, "svg": {"Date": None}, "png": {}}
_one_at_a_time = threading.RLock()
_OWN_FONT = "DejaVu Sans"

# Okabe and Ito's colours, then Paul Tol's.
_FIRST_COLOURS = "#0072B2 #D55E00 #009E73 #CC79A7 #E69F00 #222222 #56B4E9 #882255 #999933 #332288"
# Ottosson's Oklab, in which distances are roughly what the eye sees.
_TO_CONES = np.array([[0.4122, 0.5363, 0.0514], [0.2119, 0.6807, 0.1074], [0.0883, 0.2817, 0.6300]])
_TO_OKLAB = np.array([[0.2105, 0.7936, -0.0041], [1.9780, -2.4286, 0.4506], [0.0259, 0.7828, -0.8087]])
_LIGHTNESS = (0.35, 0.8)  # neither another black, nor too faint on white


@dataclass(frozen=True)
class Fonts:
    names: tuple[str, ...] = ("sans-serif",)
    lacking: str = ""  # the characters that none of them has

    def spelled(self, text: str) -> str:
        """With codes such as `\\u5973`, which differ where empty boxes would not."""
        return text.translate({ord(each): each.encode("unicode_escape").decode() for each in self.lacking})


@contextmanager
def plot_style(fonts: Fonts | None = None) -> Iterator[None]:
    """Build and render figures inside this. Matplotlib's settings are global, hence the lock."""
    style = _STYLE | {"font.family": list((fonts or Fonts()).names)}
    with (
        _one_at_a_time,
        matplotlib.style.context(["default", style]),
        _any_weight(),
        warnings.catch_warnings(),
    ):
        # `Fonts.lacking` says it once, where Matplotlib would for each character.
        warnings.filterwarnings("ignore", message=r"Glyph \d+ .* missing from|Matplotlib currently does not")
        yield


def laid_out(figure: Figure) -> Figure:
    """Once, where Matplotlib would draw and measure it all again before each file."""
    if engine := figure.get_layout_engine():
        engine.execute(figure)
    figure.set_layout_engine(None)
    return figure


def rendered(figure: Figure, file_format: str) -> bytes:
    buffer = io.BytesIO()
    figure.savefig(buffer, format=file_format, dpi=DPI, metadata=_METADATA[file_format])
    return buffer.getvalue()


def percent_tick(share: float, _position: float) -> str:
    return f"{100 * share:.4g}%"


def add_legend(figure: Figure | SubFigure, handles: Sequence[Artist], labels: Sequence[str]) -> None:
    """Below the panels, in as many columns as fit. The figure grows to hold it."""
    # Handles and labels are given outright: left to itself, a legend drops labels that start with "_".
    for columns in sorted({math.ceil(len(labels) / rows) for rows in range(1, len(labels) + 1)})[::-1]:
        legend = figure.legend(handles, labels, loc="outside lower center", ncols=columns)
        if columns == 1 or legend.get_window_extent().width <= 0.97 * figure.bbox.width:
            break
        legend.remove()
    grow_to_hold(figure.figure, legend)


def grow_to_hold(figure: Figure, artist: Artist) -> None:
    """Constrained layout would take its room from the panels."""
    figure.set_figheight(figure.get_figheight() + artist.get_window_extent().height / figure.dpi)


def fonts_for(texts: Iterable[str]) -> Fonts:
    # Spaces and joiners need no glyph.
    wanted = {each for each in visible("".join(texts)) if not each.isspace()}
    wanted = {each for each in wanted if unicodedata.category(each) != "Cf"}
    return _fonts_for(frozenset(wanted - _drawn(_OWN_FONT, wanted)))


@cache
def _fonts_for(lacking: frozenset[str]) -> Fonts:
    """Installed fonts for the characters that Matplotlib's own lacks."""
    if not lacking:
        return Fonts()
    names = list(Fonts.names)
    drawn = {name: _drawn(name, lacking) for name in _installed_fonts()}
    while drawn:
        best = max(drawn, key=lambda name: (len(drawn[name] & lacking), "Sans" in name))
        if not drawn[best] & lacking:
            break
        names.append(best)
        lacking -= drawn.pop(best)
    return Fonts(tuple(names), "".join(sorted(lacking)))


def _installed_fonts() -> list[str]:
    # Matplotlib lists the fonts once, and misses any that is installed later.
    for path in sorted(set(findSystemFonts()) - {each.fname for each in fontManager.ttflist}):
        with suppress(OSError, RuntimeError, ValueError):  # damaged, or of bitmaps only
            fontManager.addfont(path)
    # Last Resort has every character, as a box.
    return sorted(
        name for name in fontManager.get_font_names() if "lastresort" not in name.lower().replace(" ", "")
    )


def _drawn(name: str, characters: Iterable[str]) -> set[str]:
    try:
        with _any_weight():
            font = FT2Font(findfont(FontProperties(family=[name]), fallback_to_default=False))
    except (OSError, RuntimeError, ValueError):
        return set()
    return {each for each in characters if font.get_char_index(ord(each))}


@contextmanager
def _any_weight() -> Iterator[None]:
    """Many scripts' fonts have one weight, of which Matplotlib would complain on the terminal."""

    def is_news(record: logging.LogRecord) -> bool:
        return "font weight" not in record.getMessage()

    logger = logging.getLogger("matplotlib.font_manager")
    logger.addFilter(is_news)
    try:
        yield
    finally:
        logger.removeFilter(is_news)


@cache
def colours(count: int) -> tuple[str, ...]:
    """Each one past the first ten is the farthest from all before it."""
    chosen = _FIRST_COLOURS.split()[:count]
    if count > len(chosen):
        grid = [f"#{bytes(levels).hex().upper()}" for levels in product(range(0, 256, 17), repeat=3)]
        places = _oklab(grid)
        room = np.linalg.norm(places[:, None] - _oklab(chosen), axis=2).min(axis=1)
        room[(places[:, 0] < _LIGHTNESS[0]) | (places[:, 0] > _LIGHTNESS[1])] = 0
        while len(chosen) < count:
            best = int(room.argmax())
            chosen.append(grid[best])
            room = np.minimum(room, np.linalg.norm(places - places[best], axis=1))
    return tuple(chosen)


def paler(colour: str, share: float) -> str:
    """Mixed with this share of white."""
    levels = (round(level + share * (255 - level)) for level in bytes.fromhex(colour[1:]))
    return f"#{bytes(levels).hex().upper()}"


def _oklab(codes: list[str]) -> np.ndarray:
    light = (np.array([list(bytes.fromhex(code[1:])) for code in codes]) / 255) ** 2.2
    return np.cbrt(light @ _TO_CONES.T) @ _TO_OKLAB.T
