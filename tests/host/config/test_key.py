import hmac

import pytest

from motewise_host.config import key
from motewise_sim.errors import InputError

OLD, NEW = "00" * 16, "11" * 16


def key_file(tmp_path, text):
    path = tmp_path / "fleet.key"
    path.write_text(text)
    path.chmod(0o600)
    return path


def test_a_new_key_keeps_what_the_user_wrote_and_adds_an_owner_once(tmp_path):
    text = f'version = 1\nkey = "{OLD}"\n\n[secrets]\n# my phone\nphone = "ntfy://hush"\n'
    path = key_file(tmp_path, text)
    assert key.read(path) == key.Secrets(OLD, named={"phone": "ntfy://hush"})

    key.write(path, OLD, revoked=["0A"])
    first = key.read(path)
    assert (first.revoked, len(first.owner)) == (("0a",), 64)
    key.write(path, NEW)
    former = (key.mark(OLD),)
    assert key.read(path) == key.Secrets(NEW, None, first.owner, ("0a",), former, first.named)
    assert "# my phone" in path.read_text() and "hush" not in repr(first)


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ('owner = "hush"', "owner: must be 64 hex"),
        ('secrets = "hush"', "secrets: must be a table"),
        ('[secrets]\nphone = ["hush"]', "secrets: must be a table"),
        ('[secrets]\nwifi_password = "hush"', "must stand above"),
    ],
)
def test_a_mistake_is_named_and_not_quoted(tmp_path, line, cause):
    with pytest.raises(InputError, match=cause) as raised:
        key.read(key_file(tmp_path, f'version = 2\nkey = "{OLD}"\n{line}\n'))
    assert "hush" not in str(raised.value)


def test_a_boards_secret_is_rfc_5869s_and_changes_only_when_it_is_left_out():
    owner = "ab" * 32
    extracted = hmac.digest(bytes(32), bytes.fromhex(owner), "sha256")
    wanted = hmac.digest(extracted, b"motewise update 0a 0\x01", "sha256")[:16].hex()
    before, after = key.Secrets(OLD, owner=owner), key.Secrets(NEW, owner=owner, revoked=("0b",))
    assert before.of_board("0A") == after.of_board("0a") == wanted
    assert len({wanted, before.of_board("0b"), after.of_board("0b")}) == 3
