"""Two weeks of shifts for eight people, with rules on rest, for the fewest unwanted shifts."""

import numpy as np

from hysysopt import QUBO, Cardinality, HySySOptimizer, Linear

people = [f"nurse {k}" for k in range(1, 9)]
days = range(14)
needed = {"early": 2, "late": 2, "night": 1}

# Made-up wishes: how much each person dislikes each shift, from 0 to 9.
rng = np.random.default_rng(0)
dislike = {(p, d, s): rng.integers(10) for p in people for d in days for s in needed}


def shifts(person, some_days, kinds=needed):
    """Return the coefficients that count a person's shifts of these kinds on these days."""
    return {(person, day, kind): 1 for day in some_days for kind in kinds}


rules = [
    Cardinality(count, [(person, day, kind) for person in people], name=f"{kind} on day {day}")
    for day in days
    for kind, count in needed.items()
]
for person in people:
    rules.append(Linear(shifts(person, days), lb=8, ub=9, name=f"{person}'s hours"))
    rules.append(Linear(shifts(person, days, ["night"]), ub=2, name=f"{person}'s nights"))
    # At most one shift a day, only a night after a night, and a day off in any six.
    rules += [Linear(shifts(person, [day]), ub=1) for day in days]
    for day in days[:-1]:
        too_soon = shifts(person, [day + 1], ["early", "late"])
        rules.append(Linear(shifts(person, [day], ["night"]) | too_soon, ub=1))
    rules += [Linear(shifts(person, range(day, day + 6)), ub=5) for day in days[:-5]]

problem = QUBO({(shift, shift): cost for shift, cost in dislike.items()}, constraints=rules)
result = HySySOptimizer(time_limit=60, random_state=0).fit(problem).result_

rota = {(person, day): kind for (person, day, kind), bit in result.best.decoded.items() if bit}
for person in people:
    print(person, *(rota.get((person, day), ".")[0].upper() for day in days))
print(f"Dislike {result.best.value}, at least {result.bound}; stopped as {result.stop_reason}.")
