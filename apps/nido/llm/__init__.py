"""What all tasks for a language model share: the task interface, transports, the budget and pacing."""
