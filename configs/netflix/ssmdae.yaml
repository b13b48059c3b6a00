# S-SmDAERS on 100 M ratings without features: an item is described by a sample of its ratings.
model:
  name: ssmdae
  k: 30  # with the bias and the constant, a row fills one vector of 32 floats
  hidden: [31, 31]  # the first width is that of two tables with a row for each user
  fanout: 64
  pretrain_steps: 25
  biases: true
  lambda_u: 20  # the paper's 0.1 and 10 overfit
  lambda_v: 25
train:
  epochs: 6
