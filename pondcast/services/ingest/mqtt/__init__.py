"""MQTT connectors: the embedded broker, and the subscriber to an external one."""
