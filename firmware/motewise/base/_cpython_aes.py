"""MicroPython's `cryptolib.aes`, as far as sealing uses it, on the cryptography package."""

from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes


class aes:
    def __init__(self, key: bytes, mode: int, iv: bytes = b"") -> None:
        chaining = modes.CBC(iv) if mode == 2 else modes.ECB()
        self.encrypt = Cipher(algorithms.AES(key), chaining).encryptor().update
