description: Exponential growth by the factor `fold` over the last 1,000 generations.
time_units: generations
parameters:
  fold: 10
demes:
  - name: A
    epochs:
      - {start_size: 10000, end_time: 1000}
      - {end_size: 10000 * fold}
