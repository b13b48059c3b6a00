"""Made-up ratings with three hidden motives, for MCCF's synthetic experiment."""

import numpy as np
import pandas as pd

USERS, ITEMS_PER_MOTIVE, TASTES = 300, 100, 2
DEVIATIONS = 1.0, 1.5, 2.0
THRESHOLD, NOISE = 1.5, 0.2


def three_motives(seed: int) -> pd.DataFrame:
    """Each motive has a block of items, and tastes of its own. A strong like or dislike makes an edge."""
    rng = np.random.default_rng(seed)
    blocks = [
        rng.normal(size=(USERS, TASTES)) @ rng.normal(0, deviation / TASTES**0.5, (TASTES, ITEMS_PER_MOTIVE))
        for deviation in DEVIATIONS
    ]
    affinity = np.hstack(blocks) + rng.normal(0, NOISE, (USERS, len(blocks) * ITEMS_PER_MOTIVE))
    user, item = np.nonzero(np.abs(affinity) > THRESHOLD)
    return pd.DataFrame({"user": user, "item": item, "rating": affinity[user, item]})
