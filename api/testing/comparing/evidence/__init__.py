"""Working out what differs between two graphs, and whether any run has put that to the test."""
