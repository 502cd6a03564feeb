"""The commands and their help pages. The lines for the library's options come from their declarations."""

import json
import textwrap
from typing import NamedTuple

from fair_seldonian.options import AUDIT, CLASSIFIER, MONITOR, PLAN, REGRESSOR, STUDY

from ..config.option_sections import keys_in

FAILED, BAD_INPUT, NOT_CERTIFIED, INTERRUPTED = 1, 2, 3, 130
ALARM = NOT_CERTIFIED

_INDENT, _WIDTH = " " * 27, 108


class Command(NamedTuple):
    summary: str
    details: str
    sweeps: bool = False


def _options(section: str, *takers: str) -> str:
    """The lines for the declared options in one section of the settings; "" is the top."""
    lines = []
    for option in keys_in(section).values():
        if set(takers).isdisjoint(option.taken_by):
            continue
        value = option.example if option.default is None else _as_typed(option.default)
        setting = f"  {option.command_line_key}={value} "
        if len(setting) > len(_INDENT):
            lines.append(setting.rstrip())
            setting = ""
        lines += textwrap.wrap(
            _in_the_pages_style(option.help),
            _WIDTH,
            initial_indent=setting.ljust(len(_INDENT)),
            subsequent_indent=_INDENT,
            break_on_hyphens=False,
        )
    return "".join(f"{line}\n" for line in lines)


def _as_typed(value: object) -> str:
    if isinstance(value, str):
        return value
    return json.dumps(value, separators=(",", ":"), default=str).replace('"', "")


def _in_the_pages_style(sentences: str) -> str:
    """With no capital at the start, unless it is an abbreviation's, and no full stop at the end."""
    start = sentences[:2] if sentences[1:2].isupper() else sentences[:2].lower()
    return start + sentences[2:].removesuffix(".")


def _data(*takers: str) -> str:
    return _TABLE + _options("data", *takers)


def _test(*takers: str) -> str:
    return _ALGORITHM + _options("algorithm", *takers) + _options("", *takers)


def _training(*takers: str) -> str:
    takers = (CLASSIFIER, REGRESSOR, *takers)
    return _data(*takers) + _UNLABELLED + _CONSTRAINT + _ESTIMATOR + _test(*takers)


_TABLE = """\
  data=adult|synthetic     a built-in table (default: adult)
  data.path=FILE           or your own: CSV, TSV, Parquet or xlsx
  data.label=COLUMN        the true outcome
  task=regression          for a numeric label; it needs data.range
  data.sensitive=COLUMN    or several: [sex,race]
  data.columns=[NAME,...]  the columns' names, if the file has no header
  data.drop=[COLUMN,...]   columns to leave out
  data.drop_missing=true   leave out rows with no group, and from measures that read labels those with none
  data.cluster=COLUMN      whose each row is, if people have several; false if no column is a person
  data.count=COLUMN        how many people each row stands for; false if no column is a count
"""
_UNLABELLED = "  data.unlabeled=FILE      more rows, with no labels, for constraints that need none\n"
_CONSTRAINT = """\
  constraint=NAME          demographic_parity, equal_opportunity, predictive_equality,
                           equalized_odds, predictive_parity, error_rate_parity, error_rate,
                           disparate_impact or default. For a regression: mean_error_parity,
                           mean_prediction_parity, mae_parity, mse_parity, bounded_mean_error,
                           bounded_mae or bounded_mse
  constraint.epsilon=0.1   its tolerance (constraint.ratio=0.8 for disparate_impact)
  constraint.groups=[A,B]  also constraint.reference=A and constraint.intersect=true or both
  constraint.min_share=.02 leave smaller groups out of the constraint
  constraint.expression=   or any formula: 'abs(TPR(Female) - TPR(Male)) <= 0.05'
"""
_ALGORITHM = """\
  algorithm=tight          or base, mod, const, bound, opt, affine, or a file of yours in --config-dir
"""
_ESTIMATOR = """\
  estimator=logistic       or boosting, forest; parameters as in estimator.max_depth=4
                           trained: prefit=true estimator._target_=joblib.load estimator.filename=FILE
"""
_LOG = """\
  data.prediction=COLUMN   the decisions; data.label is needed only if a constraint reads labels
  data.score=COLUMN        or scores, with their cut-off as threshold=NUMBER
"""
_CHOOSE = "  choose=ROW               another certified row of alternatives.csv, as the same attempt\n"
_STUDY = """\
  study.sizes=[2000,8000]  the sample sizes; or auto, to search for the rows needed
  study.trials=50          trials at each size
  algorithm=unconstrained  or fairlearn: baselines with no safety test
  study.objective=nsf_rate what a sweeper such as Optuna's tunes
  report.x=KEY             a swept number to draw against, in place of n
  executor.workers=N       local processes (default: one for each core)
  executor=dask            with executor.address=tcp://HOST:8786
"""
_LOADING = """\
  trusted=[NAME,...]       types from outside scikit-learn that the model may hold
  allow_other_version=true load under another scikit-learn, if the model's probe rows score alike
"""
_HOME = "  home=outputs             where MLflow, Prefect and the cache keep their state\n"
_OUT = "  out=FOLDER               where the results go (default: a new folder in home)\n" + _HOME

COMMANDS = {
    "train": Command(
        "certify a model, or find no solution",
        f"""{_training()}{_CHOOSE}{_OUT}
Writes certificate.json, report.html, alternatives.csv and, only when certified, model/ and any model.sql.
Exits 3 when not certified.

example:
  fair-seldonian train data.path=loans.csv data.label=repaid data.positive=yes \\
      data.sensitive=sex constraint=demographic_parity constraint.epsilon=0.05 out=run1""",
        sweeps=True,
    ),
    "study": Command(
        "measure an algorithm over many samples from a table",
        f"""{_training(STUDY)}{_STUDY}{_options("study", STUDY)}{_OUT}
Writes report.html, study.png, ranking.csv, pairs.csv, summary.csv, summary.tex and trials.parquet.

examples:
  fair-seldonian study constraint=equal_opportunity 'study.sizes=[2000,8000]' out=s1
  fair-seldonian study -m algorithm=base,opt,tight study.sizes=auto
  fair-seldonian study experiment=variants    (also: inequalities, qsa, thomas2019)""",
        sweeps=True,
    ),
    "compare": Command(
        "rank finished studies, and pool the equal ones",
        f"""\
  runs=[A,B,...]           studies' folders, or MLflow run ids
  report.x=KEY             a number that differs between them, to draw against
{_OUT}
Writes a study's files. It runs no trial, and counts none twice.

example:
  fair-seldonian compare 'runs=[s1,s2]' out=both""",
    ),
    "replay": Command(
        "repeat an MLflow run from its record",
        f"""\
  run=ID                   the MLflow run of a train, a study, one size of it, or a sweep
  data.path=FILE           where its data file is now, if it has moved; likewise data.unlabeled
  trusted=[NAME,...]       the classes of your own that the record may run
  executor.workers=N       local processes (default: one for each core)
{_OUT}
Computes it again, with no cache, and writes its files. Exits 1 when it is not reproduced,
and says what differs and what has changed.

example:
  fair-seldonian replay run=0123456789abcdef0123456789abcdef out=again""",
    ),
    "predict": Command(
        "score a file with a saved model",
        f"""\
  model=FOLDER             the model/ folder that train wrote
  data.path=FILE           the rows to score; data.columns=[NAME,...] if it has no header
  out=FILE                 the file to write: CSV, Parquet or xlsx
  reasons=4                also name the columns that most lowered each row's score
  cut_offs=true            also give each row's cut-off, on the scale of your own score
{_LOADING}
example:
  fair-seldonian predict model=run1/model data.path=new.csv out=scored.csv""",
    ),
    "audit": Command(
        "run the safety test on decisions made elsewhere",
        f"""{_data(AUDIT)}{_LOG}{_INDENT}(default: median, which gives the shares above it, with no test)
{_CONSTRAINT}{_test(AUDIT)}{_OUT}
Writes certificate.json, report.html, groups.csv and comparisons.csv. Exits 3 when not certified.

example:
  fair-seldonian audit data.path=log.csv data.prediction=decision data.positive=hired \\
      'data.sensitive=[race,sex]' missing_groups=keep \\
      constraint=disparate_impact constraint.min_share=0.02 constraint.intersect=both""",
    ),
    "monitor": Command(
        "watch batches of decisions after deployment",
        f"""\
  data.path=FILE           one batch; or a folder, whose new files are each a batch
  model=FOLDER             a certified model, which brings its constraints and decides the rows
{_LOADING}or, for a log of decisions:
  data.sensitive=COLUMN    or several: [sex,race]
  data.label=COLUMN        the true outcome; for a regression, add task=regression and data.range
{_LOG}{_options("data", MONITOR)}{_CONSTRAINT}{_options("", MONITOR)}\
  alpha=0.05               the largest chance of ever raising a false alarm
  out=FOLDER               the monitor, which the same out= continues (default: by its settings, in home)
{_HOME}
Writes monitor.json, report.html and history.csv. Exits 3 once the alarm is raised.

example:
  fair-seldonian monitor model=run1/model data.path=week1.csv out=watch""",
    ),
    "verify": Command(
        "recompute a certificate's verdict from its counts",
        f"""\
  certificate=FILE         the certificate.json to check
  model=FOLDER             also check that it belongs to this model
{_LOADING}
Exits 2 when the certificate does not recompute to what it states.

example:
  fair-seldonian verify certificate=run1/certificate.json model=run1/model""",
    ),
    "plan": Command(
        "estimate the rows needed, before any are spent",
        f"""\
  plan.shares={{A:0.3,B:0.7}}  each group's share; or give a pilot file as data.path=
  plan.base_rate=0.5       with shares: the share of positive labels, or one for each group
  plan.accuracy=0.85       with shares: the accuracy expected of the model
{_training(PLAN)}
example:
  fair-seldonian plan 'plan.shares={{Female:0.3,Male:0.7}}' constraint=equal_opportunity""",
        sweeps=True,
    ),
    "schedule": Command(
        "repeat a study with fresh seeds, or watch a folder, on a schedule",
        """\
  schedule.cron=LINE       when to run, in schedule.timezone (default: UTC)
  schedule.interval=N      or every N seconds
  out=FOLDER               for a study: history.csv, a pooled report and each scheduled run's folder
  ...and every setting of study; or, if data.path is a folder, of monitor. Runs until Ctrl-C.

example:
  fair-seldonian schedule schedule.cron="0 2 * * *" study.trials=200""",
        sweeps=True,
    ),
    "ui": Command(
        "serve the MLflow and Prefect UIs on this machine",
        f"""\
  ui.mlflow_port=N         default: 5000, or a free port if that is taken
  ui.prefect_port=N        default: 4200, or a free port if that is taken
{_HOME}
Runs until Ctrl-C. Meanwhile, other commands with this home use its Prefect server and start sooner.""",
    ),
    "clear-cache": Command(
        "delete cached stages and trials",
        f"{_HOME}\nResults, MLflow runs and the count of attempts are kept.",
    ),
}
