"""The counts from which peers learn that a stage is over."""

from types import SimpleNamespace

from motewise.pens.mail import Mail
from motewise.pens.topics import PUBLISH, words


def test_a_message_sent_after_an_answer_cannot_hide_one_in_flight():
    air = []
    post = SimpleNamespace(routes=SimpleNamespace(number=0), send=lambda _, *sent: air.append(sent))
    early, late = Mail(post), Mail(post)
    early.handlers[PUBLISH] = late.handlers[PUBLISH] = lambda *_: None
    for _ in range(5):  # past the stamps' wrap
        late.send(0, PUBLISH, words(1))
        answer = early.tally()
        early.deliver(1, *air.pop())
        early.send(1, PUBLISH, words(2))
        early.send(1, PUBLISH, words(3))
        late.deliver(0, *air.pop(0))
        assert answer + late.tally() == 1  # counting all that has come would give 0
        late.deliver(0, *air.pop())
        assert early.tally() + late.tally() == 0
