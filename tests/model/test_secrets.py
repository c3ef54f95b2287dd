"""The forms are those of the kubelet, mount-utils, runc and storage drivers."""

import importlib
import pkgutil

import pytest

import inspector.model
from inspector.model.meta import Model
from inspector.model.secrets import mask_secrets
from tests.model.messages import HARMLESS, LEAKS, SECRET


@pytest.mark.parametrize(("message", "cause"), LEAKS)
@pytest.mark.parametrize("secret", [SECRET, "SECRET", "Zx9_k2Lq-77"])
def test_the_secret_goes_and_the_cause_stays(message, cause, secret):
    masked = mask_secrets(message.replace(SECRET, secret))
    assert (secret in masked, cause in masked) == (False, True), masked
    assert mask_secrets(masked) == masked


@pytest.mark.parametrize(("message", "cause"), LEAKS[:8])
def test_a_message_that_was_cut_off_after_the_secret(message, cause):
    assert SECRET not in mask_secrets(message[: message.index(SECRET) + len(SECRET)])


@pytest.mark.parametrize("message", ["sent Bearer hunter and failed", "password: hunter was refused"])
def test_a_secret_that_is_an_ordinary_word(message):
    assert mask_secrets(message) == message.replace("hunter", "<redacted>")


@pytest.mark.parametrize("message", HARMLESS)
def test_ordinary_messages_stay_as_they_are(message):
    assert mask_secrets(message) == message


@pytest.mark.parametrize(
    "token",
    [
        "eyJhbGciOiJub25lIn0.eyJzdWIiOiJ4In0.c2ln",
        "AKIA" + "A1" * 8,
        "ghp_" + "a1" * 18,
        "AQB" + "x" * 35 + "==",
        "-----BEGIN EC PRIVATE KEY-----\nMHcCAQEE\n-----END EC PRIVATE KEY-----",
    ],
)
def test_a_token_is_known_by_its_shape(token):
    assert mask_secrets(f"refused {token} for now") == "refused <redacted> for now"


@pytest.mark.timeout(120)  # with a pattern that is not linear, any of these takes far longer
def test_hostile_text_is_masked_in_one_pass():
    pieces = [
        "command '",
        "lifecycle hook (",
        "args [[",
        "a://b:c",
        "eyJ-",
        "-",
        "\\",
        "token",
        "token: a",
        "a:",
        "a?b",
    ]
    for piece in pieces:
        assert mask_secrets(piece * 50_000 + " @ ? :// token=" + SECRET).count(SECRET) == 0, piece


def test_every_struct_with_a_message_masks_it():
    for module in pkgutil.iter_modules(inspector.model.__path__, "inspector.model."):
        for struct in vars(importlib.import_module(module.name)).values():
            if isinstance(struct, type) and issubclass(struct, Model) and "message" in struct.__struct_fields__:
                required = dict.fromkeys(struct.__struct_fields__[: -len(struct.__struct_defaults__)])
                found = struct(**required | {"message": f"password={SECRET}"})
                assert found.message == "password=<redacted>", f"{struct.__name__} must derive from WithMessage"
