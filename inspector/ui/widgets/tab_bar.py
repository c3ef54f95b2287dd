"""A row of Textual's tabs that follows the workspace."""

from collections.abc import Callable, Mapping
from typing import Any, Self

from textual import events
from textual.content import Content
from textual.geometry import Region
from textual.strip import Strip
from textual.widgets import Tab, Tabs

_OTHER = "other"


class CachedTab(Tab):
    """A tab that is not painted anew each time that the tables above and below it both change."""

    _painted: tuple[Region, list[Strip]] | None = None

    def refresh(self, *regions: Region, **options: Any) -> Self:
        self._painted = None
        return super().refresh(*regions, **options)

    def render_lines(self, crop: Region) -> list[Strip]:
        if self._painted is None or self._painted[0] != crop:
            self._painted = crop, super().render_lines(crop)
        return self._painted[1]


class TabBar(Tabs, can_focus=False):
    """The tabs keep their names at any width, and scroll to the current one."""

    def __init__(self, labels: Mapping[str, Content], current: str, choose: Callable[[str], None]) -> None:
        """`labels` is by the tabs' names, and `choose` is told the name of a tab that is clicked."""
        self._other = Tab("", id=_OTHER)  # for a view that has no tab of its own
        self._other.display = False
        self._by_name: dict[str, Tab] = {name: CachedTab(label, id=name) for name, label in labels.items()}
        super().__init__(*self._by_name.values(), self._other, active=current if current in labels else None)
        self._choose = choose
        self._shown: tuple[str, bool] | None = None

    def show_current(self, name: str, label: str, *, has_keys: bool) -> None:
        if (name, has_keys) == self._shown:
            return
        self._shown = name, has_keys
        is_other = name not in self._by_name
        if is_other and self._other.label_text != label:
            self._other.label = Content(label)
        if self._other.display != is_other:
            self._other.display = is_other
        current = self._by_name.get(name, self._other)
        current.set_class(not has_keys, "-idle")
        if self.active != current.id:
            self.active = current.id or ""

    def on_click(self, event: events.Click) -> None:
        if isinstance(event.widget, Tab) and event.widget.id and event.widget.id != _OTHER:
            self._choose(event.widget.id)
