"""Models from published papers, and their baselines."""
