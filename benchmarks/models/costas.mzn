% A permutation in which no two pairs of dots are the same vector apart.
include "alldifferent.mzn";
int: n;
array[1..n] of var 1..n: row;
constraint alldifferent(row);
constraint forall(gap in 1..n - 2)(alldifferent([row[i + gap] - row[i] | i in 1..n - gap]));
solve :: int_search(row, input_order, indomain_min) satisfy;
