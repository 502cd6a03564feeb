"""`fair-seldonian study`."""

from ..checks import check_studies
from ..jobs import Request
from ..results.folder import OPTUNA_FILE
from ..results.studies import print_studies
from ..services import services


def run(request: Request) -> int:
    check_studies(request)
    with services(request.jobs) as api:
        from ..study import run_studies  # slow to import, which a refused command should not wait for

        conclusion = run_studies(request, api)
        print_studies(request.folder, conclusion.studies, conclusion.findings)
        conclusion.tracking.show(request.config)
        conclusion.check()
    if request.composition.is_adaptive and (best := request.hydra_folder / OPTUNA_FILE).is_file():
        print(f"\nFrom {best}, for study.objective={request.config.study.objective}:")
        print(best.read_text(encoding="utf-8").rstrip())
    return 0
