"""The `nido` command."""

import gc
import io
import os
import sys
from collections.abc import Sequence
from importlib import import_module


def main(argv: Sequence[str] | None = None) -> int:
    argv = sys.argv[1:] if argv is None else argv
    if argv and argv[0] == "heal":  # it works in any checkout, with no Django and no database
        from nido.kit.heal import cli as heal

        return heal.main(argv[1:])
    if argv and argv[0] == "push":  # so does this
        from nido.kit.push import cli as push

        return push.main(argv[1:])
    from nido.cli.arguments import CURRENT_SESSION, build_parser

    parser = build_parser()
    options = parser.parse_args(argv)
    if getattr(options, "session", None) == CURRENT_SESSION:
        options.session = os.environ.get("CLAUDE_CODE_SESSION_ID")
        if not options.session:
            parser.error("--session needs an ID here, because CLAUDE_CODE_SESSION_ID is not set")
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace")
    if options.module == "feedback":
        from nido.kit.push import cli as push

        if (by_token := push.feedback(options)) is not None:
            return by_token

    gc.disable()  # loading makes many objects and no garbage: collecting meanwhile is a tenth of start-up
    # Django loads only now, so that `--help` is instant, and the importer's child processes never load it.
    import django
    from django.core.exceptions import ImproperlyConfigured
    from django.db import OperationalError

    from nido.cli.database import migrate_if_needed
    from nido.errors import Refusal
    from nido.formats.redaction import redact

    os.environ["DJANGO_SETTINGS_MODULE"] = "nido.config.settings"
    try:
        django.setup()
        if options.module not in ("doctor", "restore"):  # these must meet the database as it is
            migrate_if_needed()
        command = import_module(f"nido.cli.commands.{options.module}")
        gc.freeze()
        gc.enable()
        status: int | None = command.run(options)
        sys.stdout.flush()
    except (Refusal, ImproperlyConfigured) as error:
        return _fail(str(error))
    except OperationalError as error:
        variable = "DATABASE_URL" if os.environ.get("DATABASE_URL") else "NIDO_HOME"
        return _fail(f"The database in {variable} cannot be used: {redact(str(error)).splitlines()[0]}")
    except BrokenPipeError:  # `nido export … | head`
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 0
    except KeyboardInterrupt:
        return _fail("Interrupted. Nothing is lost; run it again to go on.")
    return status or 0


def _fail(message: str) -> int:
    print(f"nido: {message}", file=sys.stderr)
    return 1
