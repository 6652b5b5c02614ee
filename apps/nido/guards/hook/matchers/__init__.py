"""One module for each kind of guard: it decides when a guard of that kind fires."""
