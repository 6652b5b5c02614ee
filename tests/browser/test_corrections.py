from playwright.sync_api import expect

from tests.support.logs import heal
from tests.support.transcripts import corrected


def test_a_person_answers_a_candidate_merges_a_twin_and_corrects_a_count(nido, page, checkout, tmp_path):
    (tmp_path / "HEALS.md").write_text(heal(1, key="env.one") + heal(2, key="env.two", name="no_env_file"))
    transcripts = [corrected(), corrected(day="2026-07-02"), corrected("hmm, what about the changelog?")]
    nido("repo", "add", checkout.path, "--name", "app")
    nido("import", "HEALS.md", *(transcript.write(tmp_path) for transcript in transcripts), "--repo", "app")
    page.goto(nido.serve())
    expect(page.get_by_text("A model would find more")).to_be_visible()

    page.get_by_role("link", name="Correct the evidence").click()
    page.get_by_label("Select this evidence").first.check()
    page.get_by_role("button", name="Not a correction").click()
    expect(page.get_by_text("so a note will do")).to_be_visible()
    page.get_by_role("button", name="Undo").click()
    expect(page.get_by_text("it needs a mechanism")).to_be_visible()

    page.get_by_role("link", name="Patterns").first.click()
    page.get_by_role("link", name="No env file").click()
    page.get_by_role("button", name="Merge here").click()
    expect(page.get_by_text("Seen in 2 log entries.")).to_be_visible()

    page.get_by_role("link", name="Candidates").click()
    page.wait_for_load_state()
    page.keyboard.press("y")
    expect(page.get_by_text("There are no candidates")).to_be_visible()
    assert [o["judge"] for o in nido.json("export", "occurrences") if "changelog" in o["text"]] == ["a person"]


def test_the_first_run_offers_the_judges_and_the_skill_is_approved_like_any_other(nido, page, checkout, projects):
    corrected(cwd=checkout.path).write(projects)
    page.goto(nido.serve(checkout.path))
    expect(page.get_by_role("button", name="Approve")).to_be_visible()

    page.get_by_role("link", name="See the choices").click()
    expect(page.get_by_text("Judging 2 turns with")).to_contain_text("under $0.01")
    page.get_by_role("button", name="Review the skill").click()
    page.get_by_role("button", name="Approve").click()

    expect(page.locator("#activity")).to_contain_text("Committed")
    assert checkout.last_changed() == [".claude/skills/nido-review/SKILL.md"]
