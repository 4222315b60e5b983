"""Reading FlatZinc, beside lark's LALR parser when that builds nothing at all."""

from itertools import combinations
from time import perf_counter

from benchmarks.report import duration, megabytes, print_table
from hysysopt.csp.flatzinc.reading import parse
from hysysopt.csp.problem import FlatZincProblem

_GRAMMAR = r"""
start: (("var" value ":" NAME | "constraint" value | "solve" NAME) ";")*
value: NUMBER [".." NUMBER] | NAME ["(" values ")"] | "[" values "]"
values: value ("," value)*
%import common.CNAME -> NAME
%import common.SIGNED_INT -> NUMBER
%ignore /\s+/
"""
_N_QUEENS = 200


def main() -> None:
    import lark

    class Nothing(lark.Transformer):
        value = values = staticmethod(len)

    lines = [f"var 1..{_N_QUEENS}: q{i};" for i in range(_N_QUEENS)]
    for i, j in combinations(range(_N_QUEENS), 2):
        lines += [f"constraint int_lin_ne([1,-1],[q{i},q{j}],{d});" for d in (0, j - i, i - j)]
    text = "\n".join([*lines, "solve satisfy;"])
    readers = {
        "lark, syntax only": lark.Lark(_GRAMMAR, parser="lalr", transformer=Nothing()).parse,
        "ours, with names and types": parse,
        "ours, to propagators": FlatZincProblem,
    }
    rows = []
    for name, read in readers.items():
        started = perf_counter()
        read(text)
        rows.append([name, duration(perf_counter() - started)])
    print_table([f"{len(lines):,} items, {megabytes(len(text))}", "time"], rows)
