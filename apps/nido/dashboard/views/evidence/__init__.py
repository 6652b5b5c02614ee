"""Views for the evidence: sources, candidates, patterns and amendments."""
