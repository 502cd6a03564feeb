"""What a contributor may change in one place, tried on an edited copy of the package."""

import ast
import os
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import fair_seldonian as fs

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore::fair_seldonian.GuaranteeWarning")]
FIXTURES = Path(__file__).parent / "fixtures"

OPEN_EVERYTHING = """
certificates = [path for each in FOLDERS for path in each.rglob("*certificate.json")]
assert len(certificates) > 40
for path in certificates:
    certificate = fs.Certificate.from_json(path.read_text())
    assert certificate.verify() == [], (path, certificate.verify())
    assert certificate.explain()
models = [path.parent for each in FOLDERS for path in each.rglob("model.json")]
assert len(models) > 15
for folder in models:
    assert main(["verify", f"model={folder}", "allow_other_version=true"]) == 0, folder
monitors = [path for each in FOLDERS for path in each.rglob("monitor.json")]
assert len(monitors) == 3
for path in monitors:
    assert fs.load_monitor(path).explain()
rows = fs.make_synthetic(rows=900, seed=1)
monitor = fs.load_monitor(FOLDERS[1] / "regression" / "monitor.json")
monitor.update(rows.x2.clip(0, 1), rows.x1.clip(0, 1), sensitive_features=rows.group)
assert len(monitor.history) == 2
"""


@pytest.fixture(scope="module")
def todays_files(make_loans, tmp_path_factory):
    folder, (X, y, sex) = tmp_path_factory.mktemp("stored"), make_loans(2500)
    region = np.where(np.arange(len(X)) < 3, "Isle", np.where(X.years > 9, "North", "South"))
    amount = np.clip(X.income / 1e5 + y / 9, 0, 1)
    models = {
        "plain": (fs.SeldonianClassifier(fs.demographic_parity(0.2), use_sensitive=True), y),
        "failed": (fs.SeldonianClassifier(fs.equalized_odds(0.01)), y),
        "bets": (fs.SeldonianClassifier("COST(Male) - COST <= 1", costs={"FP": 5, "FN": 1}), y),
        "betting": (fs.SeldonianClassifier("TPR(Male) <= 0.97", inequality="betting", variant="opt"), y),
        "regression": (fs.SeldonianRegressor(fs.mae_parity(0.2), y_range=(0, 1)), amount),
        "affine": (
            fs.SeldonianRegressor(fs.mean_error_parity(0.5), y_range=(0, 1), variant="affine"),
            amount,
        ),
    }
    for name, (model, labels) in models.items():
        if model.fit(X, labels, sex).solution_found_:
            model.save(folder / name)
        (folder / f"{name}-certificate.json").write_text(model.certificate_.to_json())
    audited = fs.audit(y, X.income > 5e4, sensitive_features=region, constraints=fs.disparate_impact(0.8))
    (folder / "audit-certificate.json").write_text(audited.to_json())
    rows, monitor = fs.make_synthetic(rows=900), fs.Monitor(fs.mae_parity(0.1), y_range=(0, 1))
    monitor.update(rows.x2.clip(0, 1), rows.x1.clip(0, 1), sensitive_features=rows.group)
    monitor.save(folder / "regression" / "monitor.json")
    return folder


@pytest.fixture
def package(copy_package, tmp_path):
    return copy_package(tmp_path)


def run(package, script, *folders):
    """With the copy in place of the package. Gives what the script printed."""
    start = f"""
from pathlib import Path
import fair_seldonian as fs
from fair_seldonian.flows.cli import main
assert Path(fs.__file__).parent == Path({str(package)!r})
FOLDERS = list(map(Path, {list(map(str, folders))!r}))
"""
    environment = os.environ | {"PYTHONPATH": str(package.parent)}
    command = [sys.executable, "-W", "ignore", "-c", start + script]
    done = subprocess.run(command, cwd=package.parent, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


def insert(path, text, *, after):
    source = path.read_text()
    assert source.count(after) == 1
    path.write_text(source.replace(after, after + text))


def test_rewording_every_message_breaks_no_stored_file(package, todays_files):
    reworded = 0
    for path in package.rglob("*.py"):
        if path.parent.name == "migrations":  # the wording of earlier releases, which is fixed
            continue
        tree = ast.parse(path.read_text())
        for node in ast.walk(tree):
            is_text = isinstance(node, ast.Constant) and isinstance(node.value, str)
            # Neither the formulas' grammar nor the stored name of a group is a message.
            if is_text and "%import" not in node.value and node.value != "all rows":
                node.value, count = re.subn(r"(?<=[a-z]{2}) (?=[a-z]{2})", " now ", node.value)
                reworded += count
        path.write_text(ast.unparse(tree))
    assert reworded > 10_000
    assert "The now certificate now is" in run(package, OPEN_EVERYTHING, FIXTURES, todays_files)


NEW_MEASURES = """
    DecisionMeasure("FDR", "false discovery rate", "of the accepted, the share negative", lambda y, d: not y,
                    where=lambda y, d: d),
    PredictionMeasure("OVER", "mean excess", "how far too high", value=lambda y, p: np.maximum(p - y, 0),
                      range=lambda r: (0, r.highest_prediction - r.lowest_label), slope=lambda error: 1.0 * (error > 0)),
    PredictionMeasure("FAR", "share far off", "off by over 0.1", value=lambda y, p: 1.0 * (abs(p - y) > 0.1),
                      range=lambda r: (0, 1), slope=lambda error: np.tanh(10 * error), power=0),
"""
USE_THE_MEASURES = """
rows = fs.make_synthetic(rows=6000)
X, amount = rows[["x1", "x2"]], (0.5 + rows.x1 / 9 + rows.x3 / 9).clip(0, 1)
classifier = fs.SeldonianClassifier("abs(FDR(0) - FDR(1)) <= 0.3").fit(X, rows.label, rows.group)
regressor = fs.SeldonianRegressor("abs(OVER(0) - OVER(1)) <= 0.05", y_range=(0, 1)).fit(X, amount, rows.group)
for model, title in ((classifier, "false discovery rate"), (regressor, "mean excess")):
    certificate = fs.Certificate.from_json(model.certificate_.to_json())
    assert certificate.passed and certificate.verify() == [] and title in certificate.to_html()

def measured(labels, outputs, constraint, **options):
    certificate = fs.audit(labels, outputs, sensitive_features=rows.group, constraints=constraint, **options)
    return certificate.to_dict()["measures"][0]["rate"]

decided, predicted = classifier.predict(X), regressor.predict(X)
assert abs(measured(rows.label, decided, "FDR <= 0.5") - (1 - rows.label[decided == 1].mean())) < 1e-9
excess = (predicted - amount).clip(lower=0).mean()
assert abs(measured(amount, predicted, "OVER <= 0.5", y_range=(0, 1)) - excess) < 1e-9
monitor = fs.Monitor("OVER(0) <= 0.001", y_range=(0, 1))
monitor.update(amount, predicted, sensitive_features=rows.group)
assert monitor.alarm
failed = fs.SeldonianRegressor("FAR(0) <= 0.01", y_range=(0, 1)).fit(X, amount, rows.group)
assert not failed.solution_found_ and failed.certificate_.advice
assert "- FAR, the share far off" in fs.parse_constraint.__doc__
"""


def test_a_new_measure_is_one_entry_and_breaks_no_stored_file(package, todays_files):
    insert(package / "guarantee" / "measures.py", NEW_MEASURES, after="{each.name: each for each in (")
    run(package, OPEN_EVERYTHING + USE_THE_MEASURES, FIXTURES, todays_files)


USE_THE_OPTION = """
import numpy as np
rows = fs.make_synthetic(rows=2000)
for shift in (3, 3.0, np.float32(3)):
    model = fs.SeldonianClassifier("ERR <= 0.45", shift=shift).fit(rows[["x1", "x2"]], rows.label)
assert model.certificate_.to_dict()["attempts"] == 1
assert model.set_params(shift=4).fit(rows[["x1", "x2"]], rows.label).certificate_.to_dict()["attempts"] == 2
assert "shift = 4.0" in model.certificate_.explain() and "shift = 4.0" in model.certificate_.to_html()
model.save("model")
assert fs.load_model("model").get_params()["shift"] == 4 and main(["verify", "model=model"]) == 0
assert "The largest shift." in fs.SeldonianRegressor.__doc__
"""


def test_a_new_option_is_one_field_and_is_counted_shown_and_restored(package):
    declaration = '\n    shift: float = _option(5.0, "The largest shift.", _TRAINING)'
    insert(package / "declarations.py", declaration, after="        check=_check_seed,\n    )")
    run(package, USE_THE_OPTION)
