"""Looking at a graph: summaries, listings, pictures, problems and differences."""
