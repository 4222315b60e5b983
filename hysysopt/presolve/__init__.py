"""Presolve of the Couplings form: rules that shrink a graph, and the recognition of penalties.

A *rule* turns a graph into an easier one with the same optimum, and says how to *postsolve*: to map
a solution of the new graph back. `reducing` applies the rules until none helps. `penalties` finds
the constraints that a modeller has written as penalty terms.
"""
