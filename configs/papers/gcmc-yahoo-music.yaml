# GC-MC's protocol on YahooMusic: the given split, with the item graph as features.
#   gaedist train yahoo-music --config configs/papers/gcmc-yahoo-music.yaml --out RUN
model:
  name: gcmc
  norm: left
  hidden: 200
  dropout: 0.3
  l2: 10 # nodes have few ratings, so their rows are kept small
  dense_rate: 0.6
train:
  epochs: 100
  lr: 0.01
split:
  valid_share: 0
