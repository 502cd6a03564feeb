"""`fair-seldonian study`."""

from ..config.composing import Request
from ..driver.studying import run_studies
from ..results.folder import OPTUNA_FILE
from ..results.printing import print_studies


def run(request: Request) -> int:
    run_studies(request, print_studies)
    if request.is_adaptive and (best := request.maker.hydra_folder / OPTUNA_FILE).is_file():
        print(f"\nFrom {best}, for study.objective={request.configs[0].study.objective}:")
        print(best.read_text(encoding="utf-8").rstrip())
    return 0
