"""Watches the store, raises alerts, delivers them and runs the actuators. It never waits for a forecast."""
