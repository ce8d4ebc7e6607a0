"""The first byte of each message. Its layout stands in the file that is named beside it."""

from motewise.base.kernel import const

BEACON = const(1)  # gossip/spread.py
MODEL = const(2)
ASK = const(3)  # gossip/call.py
ANSWER = const(4)
DATA = const(5)  # gossip/handoff.py
DATA_RECEIPT = const(6)
NEWS = const(7)  # gossip/news.py
ADVERT = const(16)  # field/route.py
RECORDS = const(17)  # field/record.py
RECEIPT = const(18)
WORD = const(19)
COMMAND = const(20)  # field/commands.py
HELLO = const(24)  # field/visit.py
OFFER = const(25)
DEPOSIT = const(26)
STORED = const(27)
FETCH = const(28)
POST = const(32)  # wire/post.py
POST_ACK = const(33)
PUSH = const(64)  # device/update/messages.py
WANT = const(65)
CHUNK = const(66)
REPORTS = const(67)
REPORTS_RECEIPT = const(68)
PROBE = const(255)  # device/selftest.py; a running mote ignores it
