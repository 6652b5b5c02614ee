"""The demo: a scratch repository with a made-up history, which goes through the real pipeline."""
