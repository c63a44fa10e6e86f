"""Readings, series and their quality flags."""
