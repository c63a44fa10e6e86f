"""Use cases. Each validates its input, opens the transaction and publishes the change."""
