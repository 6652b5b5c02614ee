"""`nido push`: sending a laptop's transcripts and logs to a team's server. It needs no Django or database."""
