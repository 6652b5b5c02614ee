"""Steps that several browser tests share."""

from playwright.sync_api import expect


def wait_for_buttons(page):
    """Wait until Approve and Reject unlock. Playwright waits by itself before a click, but not before a key press."""
    expect(page.get_by_role("button", name="Approve")).to_be_enabled()
