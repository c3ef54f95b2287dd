"""A row of Textual's tabs that follows the workspace."""

from collections.abc import Callable, Mapping

from textual import events
from textual.content import Content
from textual.widgets import Tab, Tabs

_OTHER = "other"


class TabBar(Tabs, can_focus=False):
    """The tabs keep their names at any width, and scroll to the current one."""

    def __init__(self, labels: Mapping[str, Content], current: str, choose: Callable[[str], None]) -> None:
        """`labels` is by the tabs' names, and `choose` is told the name of a tab that is clicked."""
        self._other = Tab("", id=_OTHER)  # for a view that has no tab of its own
        self._other.display = False
        tabs = [Tab(label, id=name) for name, label in labels.items()]
        super().__init__(*tabs, self._other, active=current if current in labels else None)
        self._labels, self._choose = labels, choose

    def show_current(self, name: str, label: str, *, has_keys: bool) -> None:
        is_other = name not in self._labels
        if is_other and self._other.label_text != label:
            self._other.label = Content(label)
        if self._other.display != is_other:
            self._other.display = is_other
        self.active = _OTHER if is_other else name
        if self.active_tab is not None:
            self.active_tab.set_class(not has_keys, "-idle")

    def on_click(self, event: events.Click) -> None:
        if isinstance(event.widget, Tab) and event.widget.id and event.widget.id != _OTHER:
            self._choose(event.widget.id)
