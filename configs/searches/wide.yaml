# More of the rating head's settings than λ and K.
search:
  trials: 40
  space:
    model.l2: {low: 0.3, high: 3, log: true}
    model.k: [30, 62, 126]
    model.hops: [2, 3, 4, 5]
    model.asked_share: {low: 0.2, high: 0.7}
    train.lr: {low: 0.004, high: 0.04, log: true}
