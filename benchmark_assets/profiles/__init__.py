"""Reads profilers' traces, and says where a step's time goes and where a difference went."""
