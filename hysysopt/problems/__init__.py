"""The kinds of problem, one a file, and the forms in which kernels read them."""
