"""Runs in OxonFair's environment: adjusts the scores of each sample named on stdin, and decides the population."""

import json
import sys
import time
from contextlib import redirect_stdout

import numpy as np
from oxonfair import DeepFairPredictor, group_metrics

for line in sys.stdin:
    request = json.loads(line)
    given = np.load(request["sample"])
    scores, drawn = given["scores"], given["drawn"]
    with redirect_stdout(sys.stderr):
        started = time.perf_counter()
        predictor = DeepFairPredictor(
            given["y"][drawn],
            given["own_scores"],
            given["groups"][drawn],
            use_actual_groups=request["reads_groups"],
        )
        predictor.fit(group_metrics.accuracy, group_metrics.demographic_parity, request["tolerance"])
        seconds = time.perf_counter() - started
        decisions = predictor.predict({"data": scores, "target": given["y"], "groups": given["groups"]})
    print(
        json.dumps({"decisions": np.asarray(decisions).astype(int).tolist(), "seconds": seconds}), flush=True
    )
