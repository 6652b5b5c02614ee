"""Reading and editing transcripts, logs and rule files. No Django."""
