"""`fair-seldonian plan`: the rows that a constraint needs, before any safety data is spent."""

from fair_seldonian.errors import InputError
from fair_seldonian.findings import sentences
from fair_seldonian.plan import RowPlan, plan_from_pilot, plan_from_shares
from fair_seldonian.selection.search import TARGET_CHANCE

from ..config.composing import Request
from ..config.jobs import Job
from ..config.memory import check_pilot_memory
from ..config.schema import PlanConfig
from ..runtime.terminal import print_table


def run(request: Request) -> int:
    if request.is_adaptive:
        raise InputError("plan takes only Hydra's basic sweeper.")
    plans = [_labelled_plan(job) if request.is_sweep else _plan(job) for job in request.jobs]
    pilots = [line for job in request.jobs for line in _on_pilot(job)]
    for line in dict.fromkeys(pilots):
        print(line)
    if request.is_sweep:
        _print_sweep({job.label: plan for job, plan in zip(request.jobs, plans, strict=True)})
    else:
        print(plans[0].explain().rstrip())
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


def _labelled_plan(job: Job) -> RowPlan:
    try:
        return _plan(job)
    except InputError as error:
        raise InputError(f"In the job for {job.label}: {error}") from error


def _plan(job: Job) -> RowPlan:
    config, given, settings = job.config, job.config.plan, job.options()
    config.refuse(
        "plan", "it works out the rows itself.", "data.unlabeled_rows", "choose", "reasons", "cut_offs"
    )
    if given.shares is not None:
        config.refuse(
            "plan",
            "those belong to a pilot file, not to plan.shares.",
            "data.unlabeled",
            "data.cluster",
            "data.count",
        )
        if config.data.path is not None:
            raise InputError("Give plan.shares or a pilot file in data.path, not both.")
        return plan_from_shares(
            given.shares, settings, base_rate=given.base_rate, accuracy=given.accuracy, rmse=given.rmse
        )
    if given.model_dump() != PlanConfig().model_dump():
        raise InputError(
            "plan.base_rate, plan.accuracy and plan.rmse go with plan.shares; a pilot file has its own."
        )
    pilot = job.sample(is_tested=True)
    check_pilot_memory(pilot, config)
    return plan_from_pilot(pilot, settings)


def _on_pilot(job: Job) -> list[str]:
    if job.config.plan.shares is not None:
        return []
    pilot = job.sample(is_tested=True)
    return [f"Pilot: {job.config.data.title}, {len(pilot):,} rows.", *sentences(pilot.notes)]
