"""What every pane can do."""

from abc import ABC, abstractmethod
from collections.abc import Sequence

from inspector.ui.lines import Line
from inspector.views.base import ViewContext, Want

FAR = 10**9


class Pane(ABC):
    """What fills one part of the screen."""

    title = ""  # shown when the pane is laid over the others
    hints: tuple[tuple[str, str], ...] = ()  # its own keys, for the footer
    wants: Sequence[Want] = ()  # what it needs loaded while it lies over the others
    filter_text = ""
    page_size = 10  # lines that one Page Down moves

    def draw(self, context: ViewContext, width: int, height: int, focused: bool) -> list[Line]:
        """At most `height` lines."""
        return []

    @abstractmethod
    def move(self, by: int) -> None:
        """Move the cursor, or scroll the page. FAR reaches the end."""

    def shift(self, by: int) -> None:  # noqa: B027
        """Move sideways."""

    def extent(self) -> tuple[int, int]:
        """For the scrollbar: the first visible line, and how many lines there are."""
        return 0, 0

    def scroll_to(self, top: int) -> None:
        """Make this line the first visible one."""
        self.move(top - self.extent()[0])

    def text(self) -> str:
        """The whole content, for copying. Empty if it is no text."""
        return ""

    def click(self, x: int, y: int, context: ViewContext) -> bool:
        """True if the click hit what was selected already, which counts as Enter."""
        return False

    def press(self, key: str) -> bool:
        """True if the pane has a use of its own for the key."""
        return False

    def filter_by(self, text: str) -> None:
        """Raises InputError if the text is no filter."""
        self.filter_text = text

    def invalidate(self) -> None:  # noqa: B027
        """The data or the time has changed."""

    def position(self) -> str:
        """Where the cursor or the page is, such as 3/212."""
        return ""

    def close(self) -> None:  # noqa: B027
        """It has left the screen for good."""


def scrolled(top: int, cursor: int, room: int, count: int) -> int:
    """The first visible row, moved as little as it takes to show the cursor."""
    return max(0, min(max(top, cursor - room + 1), cursor, count - room))
