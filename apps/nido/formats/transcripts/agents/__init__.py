"""One module for each agent's transcript format."""
