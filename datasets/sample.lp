\ File written by HiGHS .lp file handler
min
 obj: -41 x0 -35 x1 +41 x2 +0 x3 +0 x4 +0 x5 + [ +376 x0 * x1 +220 x0 * x2 +208 x0 * x3 +160 x1 * x5 +360 x2 * x3 +68 x2 * x4 -284 x2 * x5 -8 x3 * x5  ]/2 
st
bounds
 x0 <= 1
 x1 <= 1
 x2 <= 1
 x3 <= 1
 x4 <= 1
 x5 <= 1
bin
 x0
 x1
 x2
 x3
 x4
 x5
gen
semi
end
