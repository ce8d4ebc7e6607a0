"""Fragments, hops and routes, over a line or tree of Posts on a hostile channel."""

import random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from motewise.wire.fragments import ROOM
from motewise.wire.frames import MAX_MESSAGE
from motewise.wire.post import Failure, Post
from motewise.wire.routes import UNNUMBERED, TreeRoutes


class Tree:
    def __init__(self, parents, seed=0, loss=0.0, room=10**6):
        self.random = random.Random(seed)
        self.loss = loss
        self.now = 0
        self.air, self.recorded, self.deaf = [], [], set()
        self.posts = [Post(b"test", self._radio(n), 4, room) for n in range(len(parents))]
        for post, parent in zip(self.posts, parents, strict=True):
            TreeRoutes(post, None if parent is None else bytes([parent]), 256)

    def _radio(self, sender):
        def transmit(address, message):
            assert len(message) <= MAX_MESSAGE
            self.recorded.append((sender, address[0], message))
            while self.random.random() < self.loss:  # late copies
                self.air.append((self.now + self.random.randrange(30), *self.recorded[-1]))
            if self.random.random() >= self.loss:
                self.air.append((self.now, *self.recorded[-1]))

        return transmit

    def tick(self):
        self.now += 1
        due = [frame for frame in self.air if frame[0] < self.now]
        self.air = [frame for frame in self.air if frame[0] >= self.now]
        for _, sender, to, message in due:
            if to not in self.deaf:
                self.posts[to].receive(bytes([sender]), message)
        for post in self.posts:
            post.routes.report()
            post.flush(self.now, 3)

    def settle(self):
        self.tick()
        while self.air or any(post.queued for post in self.posts):
            assert self.now < 50_000
            self.tick()

    def number(self):
        self.settle()
        root = self.posts[0].routes
        root.hand_out(0, root.size, root.size)
        self.settle()
        return self


@settings(max_examples=40)
@given(st.integers(0, 2**32), st.integers(1, 9), st.sampled_from([0, 0.3]))
def test_messages_arrive_once_and_in_order_whatever_is_lost_or_replayed(seed, count, loss):
    rng = random.Random(seed)
    tree = Tree([None] + [rng.randrange(n) for n in range(1, count)], seed, loss).number()
    posts = sorted(tree.posts, key=lambda post: post.routes.number)
    assert [post.routes.number for post in posts] == list(range(count))
    sent = [[] for _ in posts]
    for _ in range(40):
        source, to = rng.randrange(count), rng.randrange(count)
        message = rng.randbytes(rng.choice([0, 1, 30, ROOM - 1, ROOM, ROOM + 1, 2 * ROOM, 3000]))
        sent[to].append((source, rng.randrange(1, 128), message))
        posts[source].send(to, *sent[to][-1][1:])
        tree.tick()
    tree.settle()
    tree.air += [(0, *frame) for frame in tree.recorded]
    tree.settle()
    for post, letters in zip(posts, sent, strict=True):
        taken = [post.take() for _ in range(len(post.inbox))]
        assert sorted(taken, key=lambda x: x[0]) == sorted(letters, key=lambda x: x[0])
        assert post.held == 0


def test_a_relay_holds_little_while_its_next_hop_is_deaf():
    tree = Tree([None, 0, 1]).number()
    tree.deaf = {2}
    tree.posts[0].send(2, 1, bytes(100_000))
    for _ in range(1000):
        tree.tick()
    assert tree.posts[1].held < 4000
    tree.deaf = set()
    tree.settle()
    assert tree.posts[2].inbox == [(0, 1, bytes(100_000))]


def test_a_dead_neighbour_and_a_full_queue_are_failures():
    tree = Tree([None, 0], room=1000).number()
    tree.deaf = {1}
    tree.posts[0].send(1, 1, bytes(600))
    with pytest.raises(Failure, match="stopped answering"):
        tree.settle()
    with pytest.raises(Failure, match="more than 1000 bytes"):
        tree.posts[0].send(1, 1, bytes(600))


def test_a_mote_that_reports_too_late_sits_the_run_out():
    tree = Tree([None, 0, 1])
    tree.deaf = {1}
    for _ in range(3):
        tree.tick()
    tree.deaf = set()
    tree.posts[0].routes.hand_out(0, 2, 2)
    tree.settle()
    assert [post.routes.number for post in tree.posts] == [0, 1, UNNUMBERED]


def test_frames_of_another_run_or_cut_short_deliver_nothing():
    tree = Tree([None, 0]).number()
    tree.posts[0].send(1, 1, b"hello")
    tree.tick()
    frame = tree.recorded[-1][2]
    for bad in frame[:1] + b"else" + frame[5:], *(frame[:end] for end in range(1, len(frame))):
        tree.posts[1].receive(b"\0", bad)
    assert not tree.posts[1].inbox


def test_an_answer_carries_the_ack_and_one_ack_serves_two_frames():
    tree = Tree([None, 0]).number()
    tree.recorded.clear()
    tree.posts[0].send(1, 1, b"ask")
    tree.tick()
    for message in b"answer", b"more":
        tree.posts[1].send(0, 1, message)
        tree.tick()
    tree.settle()
    assert [message for *_, message in tree.posts[0].inbox] == [b"answer", b"more"]
    assert len(tree.recorded) == 4
