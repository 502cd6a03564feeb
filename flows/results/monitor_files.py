"""A monitor's folder: its state, and the page and table that are made from it."""

import shutil
from pathlib import Path

from fair_seldonian.errors import InputError
from fair_seldonian.files import write_text
from fair_seldonian.monitor.state import STATE_FILE, State, read_state
from fair_seldonian.monitor.summary import MonitorSummary
from fair_seldonian.tables import write_csv

from .folder import check_folder, publishing
from .font_warning import warn_of_fonts

VIEWS = ("report.html", "history.csv")
_KEYS = {"constraints": "the constraint", "pos_label": "data.positive", "y_range": "data.range"}


def stored_state(folder: Path, start: State) -> State:
    """Or `start`, if the folder has none yet. Call it under the state's lock."""
    check_folder(folder, "monitor", VIEWS)
    if not (folder / STATE_FILE).exists():
        return start
    state = read_state(folder / STATE_FILE)
    if changed := state.terms.differences(start.terms):
        raise InputError(
            f"The monitor in {folder} was started with other settings: {', '.join(_KEYS.get(n, n) for n in changed)}. "
            "They are fixed for its life. Repeat them, or start another monitor with another out=."
        )
    return state


def write_views(folder: Path, state: State, refused: list[str]) -> None:
    from fair_seldonian.report.monitor_page import monitor_page  # slow to import

    for left_by_a_kill in folder.glob(".draft-????????*"):
        shutil.rmtree(left_by_a_kill) if left_by_a_kill.is_dir() else left_by_a_kill.unlink()
    page, lacking = monitor_page(state, refused)
    warn_of_fonts(lacking, "a browser here shows them in report.html as boxes")
    with publishing(folder, "monitor") as draft:
        write_text(draft / "report.html", page)
        write_csv(MonitorSummary(state).history(), draft / "history.csv")
