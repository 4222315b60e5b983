% A square of 1 to n * n whose rows, columns and diagonals have one sum.
include "alldifferent.mzn";
int: n;
int: total = n * (n * n + 1) div 2;
array[1..n, 1..n] of var 1..n * n: square;
constraint alldifferent(square);
constraint forall(k in 1..n)(sum(square[k, ..]) = total /\ sum(square[.., k]) = total);
constraint sum(k in 1..n)(square[k, k]) = total /\ sum(k in 1..n)(square[k, n + 1 - k]) = total;
solve :: int_search(square, first_fail, indomain_min) satisfy;
