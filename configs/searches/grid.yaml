# Every combination of five values of K and five of λ for resgae's rating head, each trained to its end.
search:
  grid: true
  early_stopping: false
  space:
    model.k: [8, 16, 32, 64, 128]
    model.l2: [0.22, 0.49, 1.1, 2.46, 5.5]
