"""Proving that two graphs give the same results on every input, with the solver Z3."""
