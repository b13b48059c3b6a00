# Better lists. The rating head keeps its defaults.
search:
  metric: ndcg@20
  trials: 20
  space:
    model.l2: {low: 2, high: 50, log: true}
    model.k: [64, 128, 256, 512]
    model.asked_share: {low: 0.2, high: 0.7}
