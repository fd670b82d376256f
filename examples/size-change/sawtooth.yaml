description: Exponential growth and decline in turn, each by the factor `fold`.
time_units: generations
parameters:
  fold: 10
  low: 15000 / sqrt(fold)
  high: 15000 * sqrt(fold)
demes:
  - name: A
    epochs:
      - {start_size: low, end_time: 128000}
      - {end_size: high, end_time: 32000}
      - {end_size: low, end_time: 8000}
      - {end_size: high, end_time: 2000}
      - {end_size: low, end_time: 500}
      - {end_size: low}
