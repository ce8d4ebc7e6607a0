"""The messages of a battery mote's visit to a neighbour that is awake.

The host's clock travels whole: if it wrapped, a recorded deposit would become fresh again.
"""

from motewise.base.kernel import const

HELLO = const(24)  # kind, challenge[4], the leaf's id[4]
OFFER = const(25)
OFFER_FORMAT = ">B4sQ12sB"  # kind, challenge, the host's clock, its model's stamp, has a way
DEPOSIT = const(26)
DEPOSIT_FORMAT = ">BQ4sII"  # kind, the host's clock, id, delay, lease; then components
DEPOSIT_HEADER = const(21)
STORED = const(27)  # kind, the host's clock[8], a bit for each command left for the leaf
FETCH = const(28)  # kind, part; answered with that part of the model
