"""All that is known of each op, apart from how to compute it."""
