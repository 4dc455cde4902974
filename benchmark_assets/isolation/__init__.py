"""Finds the packages, variables, flags or revisions of a build that carry a regression."""
