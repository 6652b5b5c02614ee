"""Markdown logs: the heal log, its siblings and the failure ledger."""
