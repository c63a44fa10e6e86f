"""Gateway payloads and actuator commands."""
