"""The IntegerProgram form: a polynomial cost over bounded integers, under sparse rows.

It is data and not code, so its kernels are compiled once for all models.
"""
