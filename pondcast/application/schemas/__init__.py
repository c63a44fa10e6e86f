"""The representations that the CLI, the API and webhooks share."""
