"""The optimiser: its passes, their rewrite rules, and the pipeline that runs them."""
