"""Bytes to readings and commands, without I/O."""
