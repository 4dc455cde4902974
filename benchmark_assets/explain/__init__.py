"""Gathers what is known of why a case regressed."""
