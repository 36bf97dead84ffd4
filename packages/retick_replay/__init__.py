"""Record runs, play them again, and compare them."""
