"""`nido user` manages accounts. It takes no password: it prints links at which people set their own."""

from argparse import ArgumentParser, Namespace


def add_arguments(parser: ArgumentParser) -> None:
    actions = parser.add_subparsers(dest="action", metavar="ACTION", required=True)
    add = actions.add_parser("add", help="Create an account, and print a link for setting its password.")
    add.add_argument("--email", default="", help="for the commits that this person approves")
    add.add_argument("--admin", action="store_true", help="make them an admin of the server and of every repository")
    actions.add_parser("reset", help="Print a link for setting a new password.")
    actions.add_parser("disable", help="Stop an account and its tokens from working.")
    erase = actions.add_parser("erase", help="Erase all that a person has uploaded.")
    erase.add_argument("--yes", action="store_true", help="without it, the files are only counted")
    for action in actions.choices.values():
        action.add_argument("username", metavar="NAME")
    actions.add_parser("list", help="List the accounts and their roles.")


def run(options: Namespace) -> None:
    from nido.cli.actions import user

    user.run(options)
