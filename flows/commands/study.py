"""`fair-seldonian study`."""

from functools import partial

from ..checking import check_folders
from ..composing import Request
from ..jobs import make_jobs
from ..launching import launch, services
from ..out_folder import STUDY_FILES
from ..studying import check_clusters_reach_prefect, check_studies, run_studies


def run(request: Request) -> int:
    folder = request.configs[0].run_folder("study")
    jobs = make_jobs(request.configs, request.labels, folder, is_sweep=request.is_sweep)
    check_folders(jobs, folder, "study", STUDY_FILES)
    check_studies(jobs)
    with services(request.configs[0].home):
        check_clusters_reach_prefect(jobs)
        run_studies(jobs, folder, partial(launch, request))
    return 0
