"""Speed and size, each beside its reference in the same run."""
