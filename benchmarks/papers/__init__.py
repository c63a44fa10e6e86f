"""Replication of the papers behind the published models."""
