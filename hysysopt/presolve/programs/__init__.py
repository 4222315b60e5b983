"""The rules that presolve an IntegerProgram, one in each module. `presolving` applies them."""
