"""Signing in with a password, and the links for setting one."""

import unicodedata
from datetime import timedelta

from django.contrib.auth import authenticate
from django.contrib.auth.models import User
from django.contrib.auth.tokens import default_token_generator

from nido.accounts.throttle import count_attempt, uncount_attempt
from nido.errors import Refusal

_WINDOW = timedelta(minutes=15)
# The last two limits are higher, so that one attacker cannot easily lock a user out.
_LIMIT_PER_ADDRESS_AND_NAME, _LIMIT_PER_ADDRESS, _LIMIT_PER_NAME = 5, 50, 50


class Throttled(Refusal):
    pass


def authenticate_throttled(username: str, password: str, address: str) -> User | None:
    name = unicodedata.normalize("NFKC", username)
    limits = {
        f"sign-in {address} {name}": _LIMIT_PER_ADDRESS_AND_NAME,
        f"from {address}": _LIMIT_PER_ADDRESS,
        f"as {name}": _LIMIT_PER_NAME,
    }
    for action, limit in limits.items():
        if seconds := count_attempt(action, limit=limit, window=_WINDOW):
            raise Throttled(f"Too many tries. Wait {-(-seconds // 60)} minutes.")
    user = authenticate(username=name, password=password)
    if user:  # only wrong tries count, or an office behind one address would lock itself out
        for action in limits:
            uncount_attempt(action)
    return user if isinstance(user, User) else None


def password_token(user: User) -> str:
    """Return a token for a link that sets the password. It lasts three days, or until the password is set."""
    return f"{user.pk}.{default_token_generator.make_token(user)}"


def find_user_by_password_token(token: str) -> User | None:
    user_id, _, signature = token.partition(".")
    user = (
        User.objects.filter(pk=user_id, is_active=True).first() if user_id.isdecimal() and len(user_id) < 10 else None
    )
    return user if user and default_token_generator.check_token(user, signature) else None
