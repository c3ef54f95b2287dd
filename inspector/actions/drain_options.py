"""kubectl drain's flags."""

from dataclasses import dataclass

from inspector.analysis.pods.drain import DrainFlags
from inspector.model.selectors import parse_selector


@dataclass(frozen=True)
class DrainOptions:
    """The flags as the user gave them."""

    ignore_daemonsets: bool = False
    delete_emptydir_data: bool = False
    force: bool = False
    pod_selector: str = ""
    grace_period: int | None = None
    timeout: float = 0.0  # for each node; 0 is none

    def flags(self) -> DrainFlags:
        """Those that decide which pods go. Raises InputError for a bad selector."""
        selector = parse_selector(self.pod_selector) if self.pod_selector else None
        return DrainFlags(self.ignore_daemonsets, self.delete_emptydir_data, self.force, selector, self.grace_period)

    def words(self) -> list[str]:
        """The same flags on kubectl's command line."""
        given = {
            "--ignore-daemonsets": self.ignore_daemonsets,
            "--delete-emptydir-data": self.delete_emptydir_data,
            "--force": self.force,
            f"--pod-selector={self.pod_selector}": self.pod_selector,
            f"--grace-period={self.grace_period}": self.grace_period,
            f"--timeout={self.timeout:.10g}s": self.timeout,
        }
        return [word for word, value in given.items() if value]
