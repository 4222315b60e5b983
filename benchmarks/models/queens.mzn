% n queens on a board, of which no two attack each other.
int: n;
array[1..n] of var 1..n: row;
constraint forall(i, j in 1..n where i < j)(
  row[i] != row[j] /\ row[i] + i != row[j] + j /\ row[i] - i != row[j] - j
);
solve :: int_search(row, first_fail, indomain_min) satisfy;
