"""Fits to the sequences behind the posterior samples of `infer arg`, one round at a time."""
