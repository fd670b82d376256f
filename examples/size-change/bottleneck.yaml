description: A size that was `fold` times smaller between 4,000 and 2,000 generations ago.
time_units: generations
parameters:
  fold: 10
demes:
  - name: A
    epochs:
      - {start_size: 20000, end_time: 4000}
      - {start_size: 20000 / fold, end_time: 2000}
      - {start_size: 20000}
