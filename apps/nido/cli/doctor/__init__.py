"""What `nido doctor` looks at. No check changes anything or spends money."""
