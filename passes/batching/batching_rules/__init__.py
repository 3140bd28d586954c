"""Batching rules, one file for each family of ops. See `graphdef.passes.batching.batching_rule` for their form."""
