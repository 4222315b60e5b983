% The shortest ruler of n marks on which no distance occurs twice.
include "alldifferent.mzn";
int: n;
array[1..n] of var 0..n * n: mark;
constraint mark[1] = 0 /\ forall(i in 2..n)(mark[i - 1] < mark[i]);
constraint alldifferent([mark[j] - mark[i] | i, j in 1..n where i < j]);
constraint mark[2] < mark[n] - mark[n - 1];
solve :: int_search(mark, input_order, indomain_min) minimize mark[n];
