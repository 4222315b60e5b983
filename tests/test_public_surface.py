"""What is pinned here must keep working. Add to it; never change or remove a line."""

import inspect

import pytest

import hysysopt
from hysysopt import (
    csp,
    datasets,
    dimod,
    feature_selection,
    islands,
    model_selection,
    neighborhood,
    preprocessing,
    study,
)
from hysysopt.cli import flatzinc, main

SHARED = (
    "time_limit=None, max_evaluations=None, target=None, patience='auto', n_best=1, "
    "device='auto', n_threads=None, warm_start=False, random_state=None, verbose=0, callback=None"
)
DESCRIPTION = "name=None, best_known=None"
CONSTRAINED = f"constraints=None, {DESCRIPTION}"
SEED = "random_state=None"
SCORER = "estimator, X, y=None, sample_weight=None"
SIGNATURES = {
    "HySySOptimizer": f"*, {SHARED}, cell='auto', row_growth='exponential', n_columns='auto', "
    "temperature_range='auto', population_size=5, crossover='partition', crossover_rate=1.0, "
    "mutation_rate='auto', hill_climb_steps=50, migration='both', migration_rate=0.15, "
    "presolve=True",
    "HySySOptimizer.fit": "self, X, y=None, *, initial=None, checkpoint=None",
    "IslandOptimizer": f"optimizer=None, n_islands=4, *, n_jobs=None, {SHARED}",
    "HySySOptimizer.score": "self, X, y=None, sample_weight=None",
    "HySySOptimizer.from_paper": "**overrides",
    "SNSOptimizer": f"*, {SHARED}, cell='flip', row_growth='exponential', n_columns='auto', "
    "temperature_range='auto'",
    "MicroGAOptimizer": f"*, {SHARED}, population_size=5, crossover='two_point', "
    "crossover_rate=1.0, mutation_rate='auto', hill_climb_steps=50",
    "RandomSearchOptimizer": f"*, {SHARED}",
    "MaxCut": f"graph, *, weight='weight', {CONSTRAINED}",
    "MaxCut.from_edges": f"edges, *, n_nodes=None, {CONSTRAINED}",
    "MaxCut.evaluate": "self, x",
    "MaxCut.is_feasible": "self, x",
    "MaxCut.decode": "self, x",
    "MaxCut.replicates": "self, n",
    "MaxCut.to_networkx": "self",
    "IndependentSet": f"graph, *, weight=None, {DESCRIPTION}",
    "Clique": f"graph, *, weight=None, {DESCRIPTION}",
    "Clique.from_edges": "edges, *others, n_nodes=None, **options",
    "Clique.to_networkx": "self",
    "VertexCover": f"graph, *, weight=None, {DESCRIPTION}",
    "Coloring": f"graph, n_colors=None, *, {DESCRIPTION}",
    "MaxKCut": f"graph, k, *, weight='weight', {DESCRIPTION}",
    "QUBO": f"Q, *, offset=0, sense='min', {CONSTRAINED}",
    "Ising": f"h, J, *, offset=0, {CONSTRAINED}",
    "SubsetSum": f"weights, capacity, *, decimals=None, {DESCRIPTION}",
    "SubsetSum.penalised_fitness": "self, x",
    "Knapsack": f"values, weights, capacity, *, {DESCRIPTION}",
    "MMDP": f"k, *, permutation=None, {DESCRIPTION}",
    "MaxSAT": f"clauses, weights=None, *, hard=(), n_variables=None, {DESCRIPTION}",
    "BinaryProblem": "objective, n_variables, *, data=(), delta=None, interactions=None, "
    f"compiled=True, sense='min', {CONSTRAINED}",
    "QAP": f"flow, distance, *, {DESCRIPTION}",
    "PermutationProblem": "objective, n_variables, *, data=(), delta=None, compiled=True, "
    f"sense='min', {DESCRIPTION}",
    "NeighborhoodSearch": f"neighborhood='auto', strategy='tabu', *, {SHARED}, n_walks='auto', "
    "tenure='auto', perturbation='auto'",
    "ContinuousProblem": f"objective, bounds, *, data=(), compiled=True, "
    f"sense='min', {DESCRIPTION}",
    "SCEOptimizer": f"n_complexes='auto', *, {SHARED}, kstop=10, pcento=0.01, peps=1e-06, "
    "keep_evaluations=False",
    "make_griewank": "n_variables",
    "make_rastrigin": "n_variables",
    "make_rosenbrock": "n_variables",
    "CSPSolver": f"find='best', *, {SHARED}, lns=False, free_search=False",
    "read_flatzinc": "path",
    "KFlip": "k=1",
    "KFlip.size": "self, n",
    "KFlip.move": "self, index, n",
    "KFlip.index": "self, move, n",
    "KFlip.apply": "self, x, move",
    "KSwap": "k",
    "Swap": "",
    "evaluate_neighborhood": "problem, x, neighborhood, *, device='auto', n_threads=None",
    "Linear": "coefficients, lb=None, ub=None, *, name=None, weight=None",
    "Polynomial": "terms, lb=None, ub=None, *, name=None, weight=None",
    "OneHot": "variables, *, name=None, weight=None",
    "Cardinality": "k, variables=None, *, name=None, weight=None",
    "Model": f"objective, *, domains=None, constraints=(), sense='min', {DESCRIPTION}",
    "Model.from_dimod": f"model, *, {DESCRIPTION}",
    "Model.from_pulp": "problem, *, best_known=None",
    "HySySFeatureSelector": "n_features_to_select=0.5, *, redundancy=1.0, task='auto', "
    f"optimizer=None, {SEED}",
    "HySySSampler": "optimizer=None",
    "HySySSampler.sample": "self, bqm, **options",
    "HySySSampler.sample_cqm": "self, cqm, **options",
    "HySySSampler.sample_poly": "self, polynomial, **options",
    "HySySSampler.sample_dqm": "self, dqm, **options",
    "Solution": "x, value, feasible=True, decoded=None",
    "Result": "best, solutions=<factory>, stop_reason=None, n_evaluations=0, seconds=0.0, "
    "compile_seconds=0.0, device='cpu', timings=<factory>, history=<factory>, trace=<factory>, "
    "*, evaluations=None, complete=False, n_solutions=None, bound=None, presolve=None, "
    "temperature_range=None",
    "load_gset": "name",
    "read": "path, format=None, *, index=None, sense=None, column=None, label_column=None, "
    "capacity=None, decimal=None, kind=None, value_column=None, layout=None, header=None, "
    "sheet=None, k=None",
    "EachProblem": "",
    "neg_relative_gap": SCORER,
    "hit_rate": SCORER,
    "neg_time_to_target": SCORER,
    "neg_evaluations_to_target": SCORER,
    "ReadProblem": "format=None, *, index=None, sense=None, column=None, label_column=None, "
    "capacity=None, decimal=None, kind=None, value_column=None, layout=None, header=None, "
    "sheet=None, k=None",
    "GraphToMaxCut": "weight='weight'",
    "GraphToProblem": "kind='maxcut', *, k=None, weight='auto'",
    "ToQUBO": "",
    "compare": "optimizers, problems, n_runs=30, *, n_jobs=None, path=None, verbose=True",
    "Study.summary": "self, confidence=0.95",
    "Study.tests": "self, alpha=0.05",
    "Study.pairs": "self, alpha=0.05",
    "Study.best": "self, problem",
    "plot_convergence": "result, ax=None, *, x='n_evaluations'",
    "plot_hit_rates": "study, ax=None",
    "plot_time_to_target": "study, ax=None, *, problem=None",
    "plot_timings": "source, ax=None, *, optimizer=None",
    "plot_cut": "problem, solution, ax=None, *, pos=None",
    "plot_nodes": "problem, solution, ax=None, *, pos=None",
    "write": "problem, path, format=None",
    "convert": "problem, kind",
    "Conversion": "problem, source, sign=1, offset=0",
    "Conversion.to_source": "self, x",
    "Conversion.from_source": "self, x",
    "Conversion.source_value": "self, value",
    "make_maxcut": "n_nodes, family='random', *, density=None, degree=None, n_rows=None, "
    f"weights='one', {SEED}",
    "make_planted_maxcut": f"n_nodes, *, degree=10, loop_length=5, {SEED}",
    "make_khuri_maxcut": f"n_nodes, *, density=None, shuffle=False, {SEED}",
    "make_rb_graph": f"n_cliques, *, clique_size=None, {SEED}",
    "make_planted_coloring": f"n_nodes, *, n_colors=5, degree=15, {SEED}",
    "make_qubo": f"n_variables, *, density=0.1, max_weight=100, {SEED}",
    "make_subset_sum": f"n_items, *, max_weight=10000, {SEED}",
    "make_knapsack": f"n_items, *, correlation='none', fill=0.5, max_weight=1000, {SEED}",
    "make_maxsat": "n_variables, n_clauses=None, *, clause_length=3, max_weight=1, "
    f"planted=False, {SEED}",
    "make_tsp_qubo": f"n_cities, *, penalty=None, {SEED}",
    "make_qap": f"n_facilities, family='uniform', *, max_weight=99, {SEED}",
    "make_mmdp": f"k, *, shuffle=False, {SEED}",
}
READING = (
    "--format --index --sense --column --label-column --capacity --decimal "
    "--kind --k --value-column --layout --header --sheet"
)
SEARCHING = "--time-limit --max-evaluations --target --seed --device --threads"
SAVING = "--seed --output --to --format --count"
OPTIONS = {
    "solve": f"instance {READING} --method {SEARCHING} --output --json --plot --checkpoint "
    "--islands --scheduler",
    "devices": "",
    "compile": "groups --device",
    "minizinc-config": "folder",
    "fzn-hysysopt": "--version file -a --all-solutions -n --num-solutions -i --intermediate "
    "-f --free-search -s --statistics -v --verbose -p --parallel -r --random-seed -t --time-limit "
    "--count --lns --device",
    "study": f"instance {READING} --method --runs {SEARCHING} --jobs --save --output --plot",
    "generate": "",
    "convert": f"instance --from {READING} output --to --as",
    "info": f"instance {READING}",
    "list": "",
    "verify": f"instance {READING} solution",
    "maxcut": f"n_nodes --family --density --degree --n-rows --weights {SAVING}",
    "planted-maxcut": f"n_nodes --degree --loop-length {SAVING}",
    "khuri-maxcut": f"n_nodes --density --shuffle {SAVING}",
    "rb-graph": f"n_cliques --clique-size {SAVING}",
    "planted-coloring": f"n_nodes --n-colors --degree {SAVING}",
    "qubo": f"n_variables --density --max-weight {SAVING}",
    "subset-sum": f"n_items --max-weight {SAVING}",
    "knapsack": f"n_items --correlation --fill --max-weight {SAVING}",
    "maxsat": f"n_variables --n-clauses --clause-length --max-weight --planted {SAVING}",
    "tsp-qubo": f"n_cities --penalty {SAVING}",
    "qap": f"n_facilities --family --max-weight {SAVING}",
    "mmdp": f"k --shuffle {SAVING}",
}
MODULES = (
    hysysopt,
    csp,
    datasets,
    dimod,
    feature_selection,
    islands,
    model_selection,
    neighborhood,
    preprocessing,
    study,
)
PUBLIC = {name: getattr(each, name) for each in MODULES for name in each.__all__}


def test_the_public_names_are_those_pinned():
    assert set(PUBLIC) == {name.partition(".")[0] for name in SIGNATURES}


@pytest.mark.parametrize("name", SIGNATURES)
def test_a_signature(name):
    owner, _, method = name.partition(".")
    signature = inspect.signature(getattr(PUBLIC[owner], method) if method else PUBLIC[owner])
    bare = [each.replace(annotation=each.empty) for each in signature.parameters.values()]
    assert str(inspect.Signature(bare)) == f"({SIGNATURES[name]})"


def test_the_commands_and_their_options():
    commands = main.commands | main.commands["generate"].commands | {"fzn-hysysopt": flatzinc.main}
    found = {name: [o for p in each.params for o in p.opts] for name, each in commands.items()}
    assert found == {name: options.split() for name, options in OPTIONS.items()}
