"""Reference tables: parameters drawn from a prior, beside the statistics simulated from them."""
