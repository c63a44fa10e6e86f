"""MQTT packets, topics and broker URLs."""
