% A quadratic assignment of n facilities to a grid that is five wide.
include "alldifferent.mzn";
int: n;
array[1..n, 1..n] of int: distance = array2d(1..n, 1..n,
  [abs(a mod 5 - b mod 5) + abs(a div 5 - b div 5) | a, b in 0..n - 1]);
function int: flow(int: i, int: j) = max(0, (7 * i * j + i * i + 3 * j) mod 13 - 7);
array[1..n] of var 1..n: location;
constraint alldifferent(location);
solve :: int_search(location, first_fail, indomain_min)
  minimize sum(i, j in 1..n where i < j /\ flow(i, j) > 0)(
    flow(i, j) * distance[location[i], location[j]]);
