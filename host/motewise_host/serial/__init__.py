"""Boards on serial ports, real or virtual, and the lines that they print."""
