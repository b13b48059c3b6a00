# More of the rating head's settings than λ and K.
search:
  trials: 40
  space:
    model.l2: {low: 0.6, high: 2, log: true}
    model.side_l2: {low: 0.08, high: 0.8, log: true}
    model.k: [30, 62, 126]
    model.audience: [32, 64, 128]
    model.hops: [2, 3, 4, 5]
    model.asked_share: {low: 0.25, high: 0.65}
    train.lr: {low: 0.005, high: 0.025, log: true}
