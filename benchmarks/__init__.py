"""Benchmarks of Ferrule. Run them from the root of the repository."""
