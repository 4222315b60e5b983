% A row with each of 1 to n twice, and k places between the two of k.
include "alldifferent.mzn";
int: n;
array[1..n] of var 1..2 * n: first;
constraint forall(k in 1..n)(first[k] + k + 1 <= 2 * n);
constraint alldifferent(first ++ [first[k] + k + 1 | k in 1..n]);
solve :: int_search(first, first_fail, indomain_min) satisfy;
