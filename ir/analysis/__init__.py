"""What a graph's edges imply: order, reachability and loop frames."""
