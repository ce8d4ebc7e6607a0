import random

import pytest
from cryptography.hazmat.primitives.ciphers.aead import AESCCM

from motewise.wire.ccm import Ccm
from motewise.wire.frames import EVERYONE, MAX_FRAME, MAX_MESSAGE, Framer
from motewise_sim import unix_port

RFC_KEY = bytes(range(0xC0, 0xD0))
# RFC 3610, section 8, packet vectors 1 to 3: nonce, packet length, and what follows the header
RFC_VECTORS = [
    (
        "00000003020100A0A1A2A3A4A5",
        31,
        "588C979A61C663D2F066D0C2C0F989806D5F6B61DAC38417E8D12CFDF926E0",
    ),
    (
        "00000004030201A0A1A2A3A4A5",
        32,
        "72C91A36E135F8CF291CA894085C87E3CC15C439C9E43A3BA091D56E10400916",
    ),
    (
        "00000005040302A0A1A2A3A4A5",
        33,
        "51B1E5F44A197D1DA46B0F8E2D282AE871E838BB64DA8596574ADAA76FBD9FB0C5",
    ),
]


def cases(count):
    rng = random.Random(1)
    sizes = [1, 15, 16, 17, MAX_MESSAGE] + [rng.randint(1, MAX_MESSAGE) for _ in range(count)]
    return [
        (rng.randbytes(16), rng.randbytes(13), rng.randbytes(24), rng.randbytes(n)) for n in sizes
    ]


@pytest.mark.parametrize(("nonce", "length", "expected"), RFC_VECTORS)
def test_rfc_3610_vectors(nonce, length, expected):
    packet, nonce, expected = bytes(range(length)), bytes.fromhex(nonce), bytes.fromhex(expected)
    assert Ccm(RFC_KEY).seal(nonce, packet[:8], packet[8:]) == expected
    assert Ccm(RFC_KEY).open(nonce, packet[:8], expected) == packet[8:]


def test_equals_the_cryptography_package():
    for key, nonce, header, message in cases(200):
        assert Ccm(key).seal(nonce, header, message) == AESCCM(key, 8).encrypt(
            nonce, message, header
        )


def test_the_boards_cryptolib_gives_the_same_bytes():
    samples = cases(20)
    code = f"""
from motewise.wire.ccm import Ccm
for key, nonce, header, message in {samples!r}:
    sealed = Ccm(key).seal(nonce, header, message)
    assert Ccm(key).open(nonce, header, sealed) == message
    print(sealed.hex())
"""
    printed = unix_port.run(code)
    assert printed.split() == [AESCCM(k, 8).encrypt(n, m, h).hex() for k, n, h, m in samples]


def test_no_bit_of_a_frame_can_be_changed():
    framer = Framer(b"fp", b"mote", b"boot-boot", Ccm(RFC_KEY))
    frame = framer.wrap(EVERYONE, b"a reading")
    assert framer.unwrap(frame) == b"a reading"
    assert b"reading" not in frame
    for bit in range(8 * len(frame)):
        changed = bytearray(frame)
        changed[bit // 8] ^= 1 << bit % 8
        assert framer.unwrap(bytes(changed)) is None


def test_the_longest_message_fills_a_frame():
    framer = Framer(b"fp", b"mote", b"boot-boot", Ccm(RFC_KEY))
    assert len(framer.wrap(EVERYONE, bytes(MAX_MESSAGE))) == MAX_FRAME == 250
