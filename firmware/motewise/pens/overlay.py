"""The CAN: each peer owns a zone and the points in it, and knows the peers around it.

**Routing** is greedy: to the smallest known region that holds the point. That is a neighbour's
zone if there is one, and else a buddy, through its shortcut. Either is deeper in the tree than the
last hop was, so a route has at most `depth` hops, even while the neighbour table is out of date.

**Spreading** reaches each zone near a box exactly once, however thin the zones are: a peer passes
the message to each nearby buddy below the level at which it came in.

**Joining:** a joiner aims at one of its own points, so crowded zones get the most joiners, and the
owner, or a fuller neighbour, cuts at the median of what it holds. Joins may overlap with each
other and with publishing.

**Publishing:** a message's headers weigh as much as a dozen rows, so rows wait for company. A peer
sends one pile at a time, that for the highest cut first, and what comes in meanwhile joins the
others. Peers thus keep roughly in step, and each sends about one message for each cut.

The *halo* is the points within eps outside the zone. Once all is published, each peer pushes
copies of its points towards the zones that they are near. boundaries.py has two other ways.
"""

from __future__ import annotations

from array import array
from collections.abc import Iterator

from motewise.base.kernel import const
from motewise.base.rng import Rng
from motewise.pens.mail import Mail
from motewise.pens.packing import pack
from motewise.pens.space import Space
from motewise.pens.topics import COPIES, JOIN, OFFER, PUBLISH, SPLIT, WELCOME, words
from motewise.pens.zone import CUT_WORDS, MAX_DEPTH, Zone
from motewise.wire.post import Failure

MAX_NEIGHBOURS = const(32)  # past it, further ones are reached through the shortcuts
_ABUTTING = const(1)
_FEW_ROWS = const(64)  # about two frames: up to here, headers cost more than a further hop
_SHARERS = const(8)  # joiners whose few rows start out from one peer
_MOST_PILED = const(256)  # rows

# A neighbour entry
_PEER = const(0)
_DEPTH = const(1)
_BOX = const(2)


class Overlay:
    zone: Zone

    def __init__(self, space: Space, mail: Mail, rng: Rng, points: array[int]) -> None:
        self.joined = False
        self.own = words()
        self.halo = words()
        self.transit = words()  # rows that are yet to be routed
        self.piles: dict[int, array[int]] = {}  # routed rows that wait for company, by next hop
        self.batch = 32 * space.stride * space.width  # words routed in a step
        self.neighbours: list[array[int]] = []
        self.space = space
        self._mail = mail
        self._rng = rng
        self._unpublished = points
        self._levels: dict[int, int] = {}  # for each hop, that of the cut on the way to it
        self._table: tuple[list[int], array[int]] | None = None
        mail.handlers[WELCOME] = self._on_welcome
        mail.handlers[JOIN] = self._on_join
        mail.handlers[OFFER] = self._on_offer
        mail.handlers[SPLIT] = self._on_split
        mail.handlers[PUBLISH] = self._on_publish
        mail.handlers[COPIES] = self._on_copies

    # Joining

    def found(self) -> None:
        """Be the first peer, with the whole space."""
        self._on_welcome(0, words(), words(), words(), words())

    def join(self, sponsor: int) -> None:
        width = self.space.width
        at = self._rng.below(len(self._unpublished) // width) * width
        target = self._unpublished[at : at + self.space.dims] or self._anywhere()
        self._mail.send(sponsor, JOIN, target + words(self._mail.number))
        if 0 < len(self._unpublished) <= min(_FEW_ROWS, self.space.capacity // _SHARERS) * width:
            self._mail.send(sponsor // _SHARERS, PUBLISH, self._unpublished, width)
            self._unpublished = words()

    def _anywhere(self) -> array[int]:
        return words(*[self._rng.below(self.space.side) for _ in range(self.space.dims)])

    def _on_join(self, _: int, request: array[int]) -> None:
        me = self._mail.number
        peers, boxes = self._routes()
        hop = peers[self.space.locate(request, 1, boxes)[0]]
        if hop == me:
            self._offer(request)
        else:
            self._mail.send(hop, JOIN, request + words(self.zone.level_of(request), me))

    def _offer(self, request: array[int]) -> None:
        """A neighbour that has been cut fewer times may well need the joiner more."""
        shallowest = None
        depth = self.zone.depth
        for entry in self.neighbours:
            if entry[_DEPTH] < depth:
                shallowest = entry
                depth = entry[_DEPTH]
        if shallowest:
            self._mail.send(shallowest[_PEER], OFFER, words(len(self.own), 0) + request)
        else:
            self._admit(request)

    def _on_offer(self, sender: int, message: array[int]) -> None:
        """The fuller of the two takes it. Either may have been cut again meanwhile."""
        their_load, returned = message[:2]
        request = message[2:]
        if len(self.own) + returned <= their_load:
            self._mail.send(sender, OFFER, words(len(self.own), 1 - returned) + request)
        elif returned:
            self._admit(request)
        else:
            self._offer(request)

    def _admit(self, request: array[int]) -> None:
        me = self._mail.number
        space = self.space
        zone = self.zone
        joiner = request[space.dims]
        cut = space.median(self.own) or zone.middle()
        if not cut or zone.depth == MAX_DEPTH:
            self._mail.send(me, JOIN, self._anywhere() + words(joiner))
            return
        theirs = Zone(space, zone.cuts)
        theirs.descend(cut[0], cut[1], 1, joiner, me)
        # The request's route gives fresh shortcuts. Inherited ones would crowd a few peers.
        shared_levels = zone.level_of(request)
        for at in range(space.dims + 1, len(request), 2):
            if request[at] < shared_levels:
                theirs.set_shortcut(request[at], request[at + 1])
        self._split(joiner, theirs, cut)

    def _split(self, joiner: int, theirs: Zone, cut: tuple[int, int]) -> None:
        space = self.space
        zone = self.zone
        me = self._mail.number
        our_entry = words(me, theirs.depth) + theirs.buddy(zone.depth)
        their_entry = words(joiner, theirs.depth) + theirs.box
        news = words(me, joiner, theirs.depth, *cut)
        self._spread(SPLIT, words(0) + zone.box + news, _ABUTTING)
        zone.descend(cut[0], cut[1], 0, joiner, joiner)

        given, self.own = space.sift(self.own, theirs.box, 0)
        their_halo = self._split_halo(theirs.box, given)
        entries = self.entries()
        self.hand_over(joiner, WELCOME, theirs.cuts, entries + our_entry, given, their_halo)
        self.replace_neighbours(entries + their_entry)

    def _split_halo(self, their_box: array[int], given: array[int]) -> array[int]:
        return words()  # there is none yet

    def hand_over(self, to: int, topic: int, head: array[int], *tables: array[int]) -> None:
        """Send a head, which may be cuts, and then neighbour entries, own rows and halo rows."""
        width = self.space.width
        more = b"".join(map(pack, tables, (_BOX + 2 * self.space.dims, width, width)))
        self._mail.send(to, topic, head, CUT_WORDS, more)

    def _on_welcome(self, _: int, *tables: array[int]) -> None:
        cuts, entries, self.own, self.halo = tables
        self.zone = Zone(self.space, cuts)
        self.replace_neighbours(entries)
        self.transit.extend(self._unpublished)
        self._unpublished = words()
        self.joined = True

    # Neighbours

    def note_move(self, leaver: int, mover: int, merged: array[int]) -> None:
        """The mover has the leaver's zone now, and its own is part of the entry `merged`."""
        keeper = merged[_PEER]
        self.zone.rename(mover, keeper)
        self.zone.rename(leaver, mover)
        entries = words()
        for entry in [e for e in self.neighbours if e[_PEER] not in (mover, keeper)] + [merged]:
            if entry[_PEER] == leaver:
                entry[_PEER] = mover
            entries.extend(entry)
        self.replace_neighbours(entries)

    def entries(self) -> array[int]:
        entries = words()
        for entry in self.neighbours:
            entries.extend(entry)
        return entries

    def replace_neighbours(self, entries: array[int]) -> None:
        self.neighbours = []
        self._learn(entries)

    def _learn(self, entries: array[int]) -> None:
        """Note the zones that abut ours. Of two that overlap, the deeper is the later news."""
        self._table = None
        zone = self.zone
        gap = self.space.gap
        size = _BOX + len(zone.box)
        for at in range(0, len(entries), size):
            entry = entries[at : at + size]
            if gap(entry, _BOX, zone.box, 0) != _ABUTTING:
                continue
            apart = []
            for known in self.neighbours:
                if gap(entry, _BOX, known, _BOX):
                    apart.append(known)
                elif known[_DEPTH] > entry[_DEPTH]:
                    break
            else:
                self.neighbours = (apart + [entry])[:MAX_NEIGHBOURS]
                # What is spread across this cut is mostly meant for the zones next to ours.
                level = self._levels[entry[_PEER]] = zone.level_of(entry[_BOX:])
                zone.set_shortcut(level, entry[_PEER])

    def _on_split(self, _: int, message: array[int]) -> None:
        self._spread(SPLIT, message, _ABUTTING)
        keeper, joiner, depth, axis, position = message[-5:]
        low, high = self.space.halves(message[1:-5], axis, position)
        self._learn(words(keeper, depth) + low + words(joiner, depth) + high)

    # Routing

    def _routes(self) -> tuple[list[int], array[int]]:
        if not self._table:
            zone = self.zone
            peers = [self._mail.number]
            boxes = zone.box[:]
            for entry in self.neighbours:
                peers.append(entry[_PEER])
                boxes.extend(entry[_BOX:])
            for level in range(zone.depth):
                peers.append(zone.shortcut(level))
                self._levels[peers[-1]] = level
            self._table = peers, boxes + zone.buddies
        return self._table

    def route(self, rows: array[int], piles: dict[int, array[int]]) -> array[int]:
        """Add each row to the pile for its next hop, and return those that are ours."""
        peers, boxes = self._routes()
        for index, pile in self.space.deal(rows, boxes):
            hop = peers[index]
            piles[hop] = piles[hop] + pile if hop in piles else pile
        return piles.pop(self._mail.number, words())

    def _spread(self, topic: int, message: array[int], reach: int) -> None:
        """Pass on a message that starts with a level and a box."""
        for level in self.zone.levels_near(message[0], message[1:], reach):
            message[0] = level + 1
            self._mail.send(self.zone.shortcut(level), topic, message)

    # Points

    def _on_publish(self, _: int, rows: array[int]) -> None:
        self.transit.extend(rows)

    def publish(self) -> None:
        """Route the next batch of the points in transit."""
        batch = self.transit[: self.batch]
        self.transit = self.transit[self.batch :]
        ours = self.route(batch, self.piles)
        if ours:
            self._keep(ours)
        most = min(self.batch, _MOST_PILED * self.space.width)
        while sum(map(len, self.piles.values())) > most:
            self.send_pile()

    def send_pile(self) -> None:
        levels = self._levels
        hop = min([(levels[hop], -len(pile), hop) for hop, pile in self.piles.items()])[2]
        self._mail.send(hop, PUBLISH, self.piles.pop(hop), self.space.width)

    def _keep(self, rows: array[int]) -> None:
        self.space.add(self.own, rows)
        self.check_room()

    def check_room(self) -> None:
        space = self.space
        if len(self.own) + len(self.halo) > space.capacity * space.width:
            raise Failure("its zone and its boundary have more than %d points" % space.capacity)

    # The halo

    def exchange_halos(self) -> None:
        if self.own:
            self._mail.jobs.append(self._copy(0, self.own))

    def _copy(self, first_level: int, rows: array[int]) -> Iterator[None]:
        space = self.space
        zone = self.zone
        for level in zone.levels_near(first_level, space.around(rows), space.reach):
            near = space.select(rows, zone.buddy(level), space.reach)
            if near:
                copies = pack(near, space.width)
                self._mail.send(zone.shortcut(level), COPIES, words(level + 1), 0, copies)
            yield

    def _on_copies(self, _: int, level: array[int], rows: array[int]) -> None:
        self._mail.jobs.append(self._copy(level[0], rows))
        self.halo.extend(self.space.select(rows, self.zone.box, self.space.reach))
        self.check_room()
