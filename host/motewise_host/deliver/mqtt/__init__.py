"""The fleet on an MQTT broker, in the form that Home Assistant discovers."""
