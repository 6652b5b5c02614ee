"""What the actions of `nido feedback`, `nido repo` and `nido user` do. Their arguments are in `subcommands`."""
