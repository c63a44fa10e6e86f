"""Compares the speed of the working tree with that of a commit."""
