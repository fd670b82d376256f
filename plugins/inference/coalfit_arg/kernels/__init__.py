"""The compiled steps of the chain. `threading.py` tells how they fit together."""
