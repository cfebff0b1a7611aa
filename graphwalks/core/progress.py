"""Progress bars for terminals and notebooks."""

import sys
from typing import ClassVar
from uuid import uuid4

lazy from tqdm import tqdm

_BAR_DELAY_SECONDS = 1  # An automatic bar is not shown for shorter runs.


def open_progress_bar(progress: bool | None, label: str, unit: str) -> tqdm | None:
    """Open a bar if `progress` is true; if None, open a delayed one in an interactive session."""
    shell = sys.modules["IPython"].get_ipython() if "ipykernel" in sys.modules else None
    in_notebook = hasattr(shell, "kernel")
    is_interactive = in_notebook or (sys.stderr is not None and sys.stderr.isatty())
    if not (is_interactive if progress is None else progress):
        return None
    automatic = progress is None
    return tqdm(
        desc=label,
        unit=unit,
        delay=_BAR_DELAY_SECONDS if automatic else 0,
        leave=not automatic,
        miniters=0,
        file=_CellOutput(getattr(shell, "execution_count", 0)) if in_notebook else None,
    )


class _CellOutput:
    """A file-like object that updates a single display output, shared by a notebook cell's bars.

    On standard error, each line would be stored as a separate output. tqdm's notebook bar needs
    ipywidgets, and creates one output per call.
    """

    encoding = "utf-8"
    _display_ids: ClassVar[dict[int, str]] = {}
    """The display id of the running cell's output, keyed by its execution count."""

    def __init__(self, execution_count: int) -> None:
        self._execution_count = execution_count

    def write(self, text: str) -> None:
        from IPython.display import display  # Optional dependency, present in a notebook.

        # Strip tqdm's cursor movements. It clears a line by writing spaces.
        if line := text.strip("\r\n").replace("\x1b[A", ""):
            update = self._execution_count in self._display_ids
            if not update:
                _CellOutput._display_ids = {self._execution_count: uuid4().hex}
            content = {"text/plain": line.rstrip()}
            display(
                content,
                raw=True,
                display_id=self._display_ids[self._execution_count],
                update=update,
            )

    def flush(self) -> None:
        pass
