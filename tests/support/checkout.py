"""A real git repository to try things on."""

import subprocess

CLAUDE_MD = "# App\n\nBe brief.\n"
SKILL = "---\nname: release\ndescription: Cut a release.\n---\n\n## Steps\n\n1. Raise the version.\n2. Tag it.\n"


class Checkout:
    def __init__(self, path, files=None):
        self.path = path
        path.mkdir(parents=True)
        self.git("init", "--quiet", "--initial-branch=main")
        self.git("config", "user.name", "Test Reviewer")
        self.git("config", "user.email", "reviewer@example.org")
        usual = {"CLAUDE.md": CLAUDE_MD, "db/schema.sql": "-- tables\n", ".claude/skills/release/SKILL.md": SKILL}
        if files := usual if files is None else files:
            self.commit(files)

    def git(self, *arguments, check=True):
        return subprocess.run(["git", *arguments], cwd=self.path, capture_output=True, check=check).stdout.decode()

    def write(self, files):
        for name, content in files.items():
            (self.path / name).parent.mkdir(parents=True, exist_ok=True)
            (self.path / name).write_bytes(content if isinstance(content, bytes) else content.encode())

    def commit(self, files):
        self.write(files)
        self.git("add", "--all")
        self.git("commit", "--quiet", "--message=Work")

    def committed(self, name, revision="HEAD"):
        return self.git("show", f"{revision}:{name}")

    def commit_count(self, revision="HEAD"):
        return int(self.git("rev-list", "--count", revision))

    def last_changed(self):
        return self.git("show", "-z", "--format=", "--name-only").strip("\0").split("\0")

    def every_byte(self):
        return {path: path.read_bytes() for path in self.path.rglob("*") if path.is_file()}
