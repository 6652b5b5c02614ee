"""Checking the database, the broker, the workers and the scheduler."""

from pathlib import Path

import redis
from django.conf import settings
from django.db import Error, connection
from kombu.exceptions import KombuError

from nido.cli.database import applied_migrations, from_a_newer_nido, is_behind
from nido.cli.doctor.finding import Finding
from nido.config.celery import app
from nido.pipeline.heartbeat import is_beating, last_beat

_PATIENCE = 3  # seconds


def is_new() -> bool:
    return connection.vendor == "sqlite" and not Path(connection.settings_dict["NAME"]).exists()


def check_database() -> Finding:
    is_file, name = connection.vendor == "sqlite", connection.settings_dict["NAME"]
    what = f"SQLite in {name}" if is_file else f"The Postgres database {name}"
    if is_new():
        return Finding("database", f"{what} will be made by the first command that needs it.")
    try:
        if from_a_newer_nido(applied_migrations()):
            return Finding("database", f"{what} was migrated by a newer Nido.", "Upgrade this one.")
        if is_behind():
            return Finding("database", f"{what} is behind this version of Nido.", "Run `nido migrate`.")
    except Error as error:
        mend = "Check the file's permissions, or restore a backup." if is_file else "Start it, or correct DATABASE_URL."
        return Finding("database", f"{what} cannot be used: {_first_line(error)}.", mend)
    return Finding("database", f"{what} is up to date.")


def check_background(*, has_rows: bool) -> list[Finding]:
    if not settings.REDIS_URL:
        return [Finding("broker", "None is set, so `nido serve` runs the tasks itself.")]
    try:
        with app.connection_for_write() as broker:
            broker.ensure_connection(max_retries=0)
            answers = app.control.inspect(timeout=_PATIENCE, connection=broker).active_queues() or {}
    except (KombuError, redis.RedisError, OSError, ValueError) as error:
        return [Finding("broker", f"Redis cannot be used: {_first_line(error)}.", "Start it, or correct REDIS_URL.")]
    queues = [queue["name"] for served in answers.values() for queue in served]
    count = min(queues.count(settings.PROMPT_QUEUE), queues.count(settings.SLOW_QUEUE))
    if not count:
        detail = "Those that answer do not take every kind of task." if queues else "None answers."
        return [Finding("broker", "Redis answers."), Finding("workers", detail, "Start `nido worker`.")]
    workers = Finding("workers", f"{count} answer{'s' * (count == 1)}.")
    return [Finding("broker", "Redis answers."), workers, *([_check_beat()] if has_rows else [])]


def _check_beat() -> Finding:
    if is_beating():
        return Finding("beat", "The sweep is running.")
    since = f" since {last:%Y-%m-%d %H:%M} UTC" if (last := last_beat()) else ""
    return Finding("beat", f"No sweep has run{since}.", "Start `nido beat`, with the same settings as the workers.")


def _first_line(error: Exception) -> str:
    return str(error).partition("\n")[0].rstrip(". ")
