"""Replays a farm's history through the code that `serve` runs, and scores the forecasts."""
