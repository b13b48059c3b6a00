# Rating predictions in the least time: the rating head alone, at its leanest.
# Lists are then ordered by predicted rating, which favours obscure items.
model:
  heads: [rating]
  k: 30  # with the bias and the constant, a row fills one vector of 32 floats
  l2: 0.5
  hops: 2
  history: false
  audience: 0
  hidden: 0
  asked_share: 0.6
train:
  epochs: 3
  lr: 0.03
  batch_edges: 120000
split:
  valid_edges: 15000
