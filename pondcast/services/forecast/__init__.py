"""Trains models and stores their forecasts. Only its worker processes load torch."""
