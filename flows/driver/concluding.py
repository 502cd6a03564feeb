"""The end of a `train` or `study` command, once its files are safe."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from ..results.outcomes import Studied, Trained
from ..runtime.failures import RunFailed
from ..runtime.terminal import waiting

if TYPE_CHECKING:
    from ..tracking.comparison import Comparison


def track_and_show(
    folder: Path,
    results: Sequence[Trained | Studied],
    comparison: "Callable[[], Comparison] | None",
    show: Callable[[], None] | None,
) -> str | None:
    """Returns the id of a sweep's own MLflow run. If MLflow has failed, the results are still shown first."""
    # These take seconds to import, which a refused command should not wait for.
    from ..tracking.comparison import Logged, track_comparison
    from ..tracking.links import print_links, report_page

    error = next(filter(None, (each.tracking_error for each in results)), None)
    logged = Logged(pages={"verdict": report_page(str(results[0].run_id))}, error=error)
    if comparison is not None and error is None:
        with waiting("Logging the sweep"):
            logged = track_comparison(folder, comparison())
    if show is not None:
        show()
        if logged.error is None:
            print_links(results[0].job.config, logged.pages)
    if logged.error:
        raise RunFailed(
            f"MLflow failed during the run: {logged.error}\n"
            f"The results are safe in {folder}. The same command logs them without computing them again."
        )
    return logged.run_id
