"""Differential testing of graphs, passes and backends."""
