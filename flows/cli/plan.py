"""`fair-seldonian plan`: the rows that a constraint needs, before any safety data is spent."""

from fair_seldonian.errors import InputError
from fair_seldonian.findings import sentences
from fair_seldonian.plan import RowPlan, plan_from_pilot, plan_from_shares
from fair_seldonian.selection.search import TARGET_CHANCE

from ..checks import naming_the_job
from ..jobs import Job, Request
from ..memory import check_memory
from ..runtime.terminal import print_table


def run(request: Request) -> int:
    if request.composition.is_adaptive:
        raise InputError("plan takes only Hydra's basic sweeper.")
    plans, pilots = {}, []
    for job in request.jobs:
        with naming_the_job(job):
            plans[job.label] = _plan(job)
        if job.config.plan.shares is None:
            pilots += [
                f"Pilot: {job.config.data.title}, {len(job.dataset):,} rows.",
                *sentences(job.dataset.notes),
            ]
    for line in dict.fromkeys(pilots):
        print(line)
    if request.sweep:
        _print_sweep(plans)
    else:
        print(plans[job.label].explain().rstrip())
    return 0


def _print_sweep(plans: dict[str, RowPlan]) -> None:
    print(f"The rows that give an {TARGET_CHANCE:.0%} chance of certifying:\n")
    print_table(
        ["configuration", "rows"],
        ([label, "none will do" if plan.rows is None else f"{plan.rows:,}"] for label, plan in plans.items()),
    )
    for basis in dict.fromkeys(plan.basis for plan in plans.values()):
        labels = [label for label, plan in plans.items() if plan.basis == basis]
        print("" if len(labels) == len(plans) else f"\nFor {'; '.join(labels)}:", basis, sep="\n")


def _plan(job: Job) -> RowPlan:
    config, given, options = job.config, job.config.plan, job.options()
    config.refuse(
        "plan", "it works out the rows itself.", "data.unlabeled_rows", "choose", "reasons", "cut_offs"
    )
    if given.shares is None:
        config.refuse(
            "plan",
            "those go with plan.shares, and a pilot file has its own.",
            "plan.base_rate",
            "plan.accuracy",
            "plan.rmse",
        )
        check_memory(job)
        return plan_from_pilot(job.dataset, options)
    config.refuse(
        "plan",
        "those belong to a pilot file, not to plan.shares.",
        "data.unlabeled",
        "data.cluster",
        "data.count",
        "data.control",
        "data.weight",
    )
    if config.data.path or config.data.source:
        raise InputError("Give plan.shares or a pilot file in data.path, not both.")
    return plan_from_shares(
        given.shares, options, base_rate=given.base_rate, accuracy=given.accuracy, rmse=given.rmse
    )
