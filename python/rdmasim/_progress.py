"""A bar on standard error, which a terminal and a notebook both redraw in place."""

import sys
from typing import Never, Self

from tqdm import tqdm


class Progress:
    """Draws nothing until there is progress to show, and clears itself at the end."""

    def __init__(self, title: str) -> None:
        self._title = title
        self._bar: tqdm[Never] | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._bar is not None:
            self._bar.close()

    def show(self, share: float, message: str) -> None:
        if self._bar is None:
            layout = "{desc} {percentage:3.0f}% |{bar:30}| {elapsed}{postfix}"
            self._bar = tqdm(desc=self._title, total=1, bar_format=layout, leave=False)
        self._bar.n = share
        self._bar.set_postfix_str(message)

    def note(self, line: str) -> None:
        if self._bar is not None:
            self._bar.clear()
        print(line, file=sys.stderr)
