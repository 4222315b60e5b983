"""One asset from each sector, within a budget, for the most return against risk."""

import numpy as np

from hysysopt import QUBO, HySySOptimizer, Linear, OneHot

sectors = ["energy", "finance", "food", "health", "media", "mining", "retail", "transport"]
assets = [f"{sector}-{k}" for sector in sectors for k in range(5)]

# Made-up prices, and 1,000 days of returns in percent that follow one market.
rng = np.random.default_rng(0)
prices = dict(zip(assets, rng.integers(10, 100, 40).tolist(), strict=True))
returns = rng.normal(size=(1000, 1)) * rng.uniform(0, 1.5, 40) + rng.normal(0.05, 1, (1000, 40))

risk_aversion = 0.02
Q = np.diag(returns.mean(axis=0)) - risk_aversion * np.cov(returns.T)
problem = QUBO(
    {(assets[i], assets[j]): weight for (i, j), weight in np.ndenumerate(Q)},
    sense="max",
    constraints=[
        *(OneHot([f"{sector}-{k}" for k in range(5)], name=sector) for sector in sectors),
        Linear(prices, ub=300, name="budget"),
    ],
)

best = HySySOptimizer(random_state=0).fit(problem).best_
chosen = [asset for asset, bit in best.decoded.items() if bit]
print(f"{', '.join(chosen)} cost {sum(map(prices.get, chosen))} and score {best.value:.3f}.")
