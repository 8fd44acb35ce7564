"""A result as text and as HTML. The plots are those of its report."""

import base64
import re
from html import escape, unescape

import pandas as pd

# The others are folded away.
OPEN_PLOTS = 4
MOST_ROWS, MOST_COLUMNS = 30, 12


def _basis(report: str | None) -> list[str]:
    """The report's words on how far its verdict has been checked."""
    return [_words(found) for found in re.findall(r'<p class="basis">(.*?)</p>', report or "", re.DOTALL)]


def _words(markup: str) -> str:
    return unescape(re.sub(r"<[^>]*>", "", markup))


def _plots(report: str) -> list[str]:
    """Each as an image, in which nothing from a saved file can run, on white for the sake of dark themes."""
    plots = []
    for heading, body in re.findall(r"<h2>(.*?)</h2>(.*?)</section>", report, re.DOTALL):
        for svg, caption in re.findall(r"(<svg.*?</svg>)\s*<figcaption>(.*?)</figcaption>", body, re.DOTALL):
            title, source = escape(_words(heading)), base64.b64encode(svg.encode()).decode()
            image = f'<img alt="{title}" style="width:100%;background:#fff" src="data:image/svg+xml;base64,{source}">'
            plots.append(f"<p><b>{title}.</b> {escape(_words(caption))}</p>{image}")
    return plots


def text(said: list[str], table: pd.DataFrame, report: str | None) -> str:
    rows = [] if report else ["Nothing to list." if table.empty else table.to_string(index=False, max_rows=MOST_ROWS)]
    return "\n".join([*said, *_basis(report), *rows])


def html(said: list[str], table: pd.DataFrame, report: str | None) -> str:
    lines = [f"<p>{escape(line)}</p>" for line in said]
    lines += [f"<p><small>{escape(line)}</small></p>" for line in _basis(report)]
    parts = [f'<div style="border-left:4px solid #0072b2;padding-left:1em">{"".join(lines)}</div>']
    plots = _plots(report or "")
    parts += plots[:OPEN_PLOTS]
    if plots[OPEN_PLOTS:]:
        parts.append(f"<details><summary>More plots</summary>{''.join(plots[OPEN_PLOTS:])}</details>")
    if not plots:
        rows = table.to_html(index=False, max_rows=MOST_ROWS, max_cols=MOST_COLUMNS, border=0)
        parts.append("<p>Nothing to list.</p>" if table.empty else rows)
    return f'<div style="max-width:880px">{"".join(parts)}</div>'
