description: Exponential decline by the factor `fold` over the last 10,000 generations.
time_units: generations
parameters:
  fold: 10
demes:
  - name: A
    epochs:
      - {start_size: 20000, end_time: 10000}
      - {end_size: 20000 / fold}
