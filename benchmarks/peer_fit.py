"""Runs in the environment of the unrelated `fair-seldonian` 3.1.0: one fit for each sample named on stdin."""

import json
import sys
import time
from contextlib import redirect_stdout

import numpy as np
import torch

from fair_seldonian import demographic_parity
from fair_seldonian.algorithms import QSA
from fair_seldonian.config import SeldonianConfig

torch.set_num_threads(1)
for line in sys.stdin:
    request = json.loads(line)
    sample = np.load(request["sample"])
    arrays = (sample["X"], sample["y"], sample["groups"])
    with redirect_stdout(sys.stderr):
        started = time.perf_counter()
        weights, intercept, passed = QSA(
            *arrays, "opt", None, None, SeldonianConfig(constraint=demographic_parity(request["tolerance"]))
        )
        seconds = time.perf_counter() - started
    answer = {
        "weights": np.ravel(weights.tolist()).tolist(),
        "intercept": float(intercept),
        "passed": bool(passed),
    }
    print(json.dumps(answer | {"seconds": seconds}), flush=True)
