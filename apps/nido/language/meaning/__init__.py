"""What a text means, across wordings and languages. No Django."""
