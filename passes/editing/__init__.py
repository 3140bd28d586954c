"""Edits: functions from graph to graph that, unlike passes, may change the interface or the results."""
