"""Trainable regressors and their optimizers."""
