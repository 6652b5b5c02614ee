"""The action of `nido repo`. Its arguments are in `subcommands`."""
