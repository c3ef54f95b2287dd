"""A page that asks or works: the base of an action's dialog."""

from inspector.ui.panes.page import PagePane
from inspector.views.cells import Cell


class DialogPane(PagePane):
    """A page with lines that stay above and below its scrolling text, and a progress bar. It is shown as a modal."""

    def above(self) -> list[Cell]:
        return []

    def below(self, width: int) -> list[Cell]:
        """The question or the state of the work."""
        return []

    def progress(self) -> tuple[int, int | None] | None:
        """The steps done and the steps in all, if that is known. None hides the bar."""
        return None
