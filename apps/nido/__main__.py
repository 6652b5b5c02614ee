"""`python -m nido`."""

from nido.config.cli import main

if __name__ == "__main__":
    raise SystemExit(main())
