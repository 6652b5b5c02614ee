import shutil

from tests.support.search_path import AGENTS, path_without_agents


def test_no_test_can_find_an_agent():
    assert not any(map(shutil.which, AGENTS))


def test_an_agent_is_hidden_and_the_programs_beside_it_are_kept(tmp_path, monkeypatch):
    for name in (*AGENTS, "git"):
        (tmp_path / name).touch(mode=0o755)
    monkeypatch.setenv("PATH", str(tmp_path))

    path = path_without_agents(tmp_path / "scratch")

    assert [name for name in (*AGENTS, "git") if shutil.which(name, path=path)] == ["git"]
