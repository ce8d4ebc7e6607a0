"""The messages of a battery mote's visit to a neighbour that is awake.

The host's clock travels whole: if it wrapped, a recorded deposit would become fresh again.

    hello     kind, challenge[4], the leaf's id[4]
    offer     kind, challenge, the host's clock, its model's stamp, has a way to a host, and
              any word that a host has left for the leaf
    deposit   kind, the host's clock, id, delay, lease; then components
    stored    kind, the host's clock[8], the order that was left for the leaf[4], and
              the neighbours' news (gossip/news.py)
    fetch     kind, part; answered with that part of the model
"""

from motewise.base.kernel import const

OFFER_FORMAT = ">B4sQ12sB"
OFFER_BYTES = const(26)
DEPOSIT_FORMAT = ">BQ4sII"
DEPOSIT_HEADER = const(21)
STORED_HEADER = const(13)
