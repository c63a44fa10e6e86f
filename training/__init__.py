"""Pretraining of pondnet. `python -m training` rebuilds the shipped weights."""
