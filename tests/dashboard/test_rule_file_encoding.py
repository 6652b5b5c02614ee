"""The review page explains why a rule file that is not UTF-8 is left alone."""

from tests.support.transcripts import corrected


def test_the_page_says_to_save_the_rule_file_as_utf8(repo, signed_in):
    (repo.checkout.path / "CLAUDE.md").write_text("# Rules\n\n- Keep the café menu short.\n", encoding="cp1252")
    repo.checkout.git("add", "CLAUDE.md")
    repo.checkout.git("commit", "--quiet", "--message", "Add a rule")
    repo.ingest(corrected())

    page = signed_in.get(repo.only_proposal().get_absolute_url())

    assert "CLAUDE.md: The file is not UTF-8" in page.text
    assert "Save it as UTF-8" in page.text
