"""Readings to model inputs."""
