"""Signing in with a password, and links at which one is set."""

import unicodedata
from datetime import timedelta

from django.contrib.auth import authenticate
from django.contrib.auth.models import User
from django.contrib.auth.tokens import default_token_generator

from nido.accounts.throttle import refund, wait_before
from nido.errors import Refusal

_WINDOW = timedelta(minutes=15)
# The second and third are looser, so that one stranger cannot lock a person out.
_FROM_ONE_PLACE, _FOR_ANY_NAME, _FROM_ANYWHERE = 5, 50, 50


class Throttled(Refusal):
    pass


def user_with(username: str, password: str, address: str) -> User | None:
    name = unicodedata.normalize("NFKC", username)
    limits = {
        f"sign-in {address} {name}": _FROM_ONE_PLACE,
        f"from {address}": _FOR_ANY_NAME,
        f"as {name}": _FROM_ANYWHERE,
    }
    for what, limit in limits.items():
        if seconds := wait_before(what, limit=limit, window=_WINDOW):
            raise Throttled(f"Too many tries. Wait {-(-seconds // 60)} minutes.")
    user = authenticate(username=name, password=password)
    if user:  # only wrong tries count, or an office behind one address would lock itself out
        for what in limits:
            refund(what)
    return user if isinstance(user, User) else None


def password_token(user: User) -> str:
    """It lasts three days, or until the password is set."""
    return f"{user.pk}.{default_token_generator.make_token(user)}"


def user_setting_password(token: str) -> User | None:
    number, _, proof = token.partition(".")
    user = User.objects.filter(pk=number, is_active=True).first() if number.isdecimal() and len(number) < 10 else None
    return user if user and default_token_generator.check_token(user, proof) else None
