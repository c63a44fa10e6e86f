"""Forecasting only: a farm's history in, quantiles out. Importing this package does not load torch."""
