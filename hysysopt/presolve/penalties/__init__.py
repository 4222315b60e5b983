"""Recognising the constraints that a graph holds as penalties of the form ``P * (a @ x - b)**2``.

Such a *square* adds a block of rank one to the weights. Three files each find one shape of it:
`slack_rows` by its slack bits, `counts` as a clique of heavy edges, and `dense_rows` by fitting the
block. `recovery` takes the squares out, and states the objective that is left under constraints.

All this is a guess, which only the search tests. A wrong one costs time, and never correctness.
"""
