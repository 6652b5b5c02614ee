"""The checks of `nido doctor`. None of them changes anything or costs money."""
