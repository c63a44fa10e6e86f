"""Health, scheduling, metrics and I/O utilities."""
