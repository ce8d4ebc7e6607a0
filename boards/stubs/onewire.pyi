from machine import Pin

class OneWire:
    def __init__(self, pin: Pin) -> None: ...
