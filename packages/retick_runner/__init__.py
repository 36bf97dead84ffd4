"""Load models and run them."""
