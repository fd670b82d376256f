"""One population's size through time: how it is fitted, doubted, scored and shown.

A likelihood here takes the log of the coalescence rate in each step of time, and then the logs of
any parameters of its own.
"""
