"""A PATH on which this machine's coding agents cannot be found, so that no test runs one and spends its tokens."""

import os
from pathlib import Path

AGENTS = ("claude", "codex")


def path_without_agents(scratch):
    """Return PATH, with each folder that holds an agent replaced by a folder of links to its other programs."""
    folders = []
    for number, folder in enumerate(map(Path, os.get_exec_path())):
        if any(os.path.lexists(folder / name) for name in AGENTS):
            programs = [program for program in folder.absolute().iterdir() if program.name not in AGENTS]
            folder = Path(scratch, "path", str(number))
            folder.mkdir(parents=True)
            for program in programs:
                (folder / program.name).symlink_to(program)
        folders.append(str(folder))
    return os.pathsep.join(folders)
