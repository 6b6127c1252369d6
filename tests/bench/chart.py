"""A bar chart of rates as SVG, with a group of bars for each size of cluster."""

from collections.abc import Mapping
from html import escape

from hubbub import Hubbub
from system import System

WIDTH, LINE, BAR_HEIGHT = 720, 26, 18
BARS_LEFT, LONGEST_BAR = 235, 415
# Middle tones, which show on light and on dark pages.
INK, OURS, THEIRS = "#737d89", "#2f81f7", "#8b949e"


def text(x: float, y: float, words: str, weight: str = "normal") -> str:
    return f'<text x="{x:.0f}" y="{y}" font-weight="{weight}">{escape(words)}</text>'


def bar(system: System, rate: float, y: int, length: float) -> list[str]:
    colour = OURS if isinstance(system, Hubbub) else THEIRS
    synced = system.synced != "no"
    paint = f'fill="{colour}"' if synced else f'fill="none" stroke="{colour}"'
    return [
        text(12, y, system.name if synced else f"{system.name} (not synced)"),
        f'<rect x="{BARS_LEFT}" y="{y - 14}" width="{length:.1f}" height="{BAR_HEIGHT}" {paint}/>',
        text(BARS_LEFT + length + 6, y, f"{rate:,.0f}"),
    ]


def svg(title: str, rates: Mapping[System, float]) -> str:
    y = LINE
    parts = [f"<title>{escape(title)}</title>", text(0, y, title, "bold")]
    for nodes in sorted({system.nodes for system in rates}):
        y += LINE * 3 // 2
        parts.append(text(0, y, f"{nodes} node{'s' * (nodes > 1)}", "bold"))
        for system, rate in rates.items():
            if system.nodes == nodes:
                y += LINE
                parts += bar(system, rate, y, LONGEST_BAR * rate / max(rates.values()))
    size = f'width="{WIDTH}" viewBox="0 0 {WIDTH} {y + LINE // 2}"'
    style = f'font-family="sans-serif" font-size="14" fill="{INK}"'
    opening = f'<svg xmlns="http://www.w3.org/2000/svg" role="img" {size} {style}>'
    return "\n".join([opening, *parts, "</svg>\n"])
