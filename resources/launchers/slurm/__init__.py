"""Runs all of a case's trials inside one Slurm allocation."""
