"""Local search of the IntegerProgram form. On a GPU, one warp works on each replica."""
