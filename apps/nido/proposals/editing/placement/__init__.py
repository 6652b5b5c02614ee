"""Where a rule belongs: under which heading, at which step, in which skill."""
