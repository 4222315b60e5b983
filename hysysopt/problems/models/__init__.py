"""`Model`: polynomials of integers, and the ways into and out of one."""
