"""What every method shares: problems, limits, results, devices and compiling."""
