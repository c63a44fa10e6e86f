"""Takes gateways' messages, and acknowledges each only after its commit."""
