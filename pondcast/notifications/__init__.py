"""Renders and sends one notification."""
