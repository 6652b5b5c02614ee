"""The Markdown structure that all logs share: entries, sections, labelled fields and dates."""
