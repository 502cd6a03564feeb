"""How surprising rows are, in bits: other rows equal a stretch of b bits with a chance of about 2^-b."""

import numpy as np
import pandas as pd

_LONGEST_PERIOD = 32  # rows
_SAMPLE = 5000  # rows in which a period is sought


def frequency_bits(keys: np.ndarray) -> np.ndarray:
    """For each row. A key that occurs once is the rarer, the fewer keys occur twice."""
    codes = pd.factorize(keys)[0]
    copies = np.bincount(codes)[codes]
    twinned = (np.count_nonzero(copies > 1) + 1) / (len(keys) + 1)
    return -np.log2(np.where(copies > 1, copies, twinned) / len(keys))


def beyond_pattern(keys: np.ndarray, bits: np.ndarray) -> np.ndarray:
    """Where the keys are sorted or periodic, only the rows that break the pattern keep their bits."""
    some = keys[:_SAMPLE]
    periods = range(1, min(_LONGEST_PERIOD, len(some) // 3) + 1)
    breaks = {period: np.mean(some[period:] != some[:-period]) for period in periods}
    if not breaks:
        return bits
    period = min(breaks, key=breaks.__getitem__)
    if breaks[period] > np.mean(1 - 2 ** -frequency_bits(some)) / 2:
        return bits
    return bits * np.r_[np.zeros(period), keys[period:] != keys[:-period]]
