"""The backends that come with the package. Each has a function `load`, which gives its `Backend`."""
