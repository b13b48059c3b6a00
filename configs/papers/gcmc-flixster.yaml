# GC-MC's protocol on Flixster: the given split, with both side graphs as features.
#   gaedist train flixster --config configs/papers/gcmc-flixster.yaml --out RUN
model:
  name: gcmc
  norm: left
  hidden: 200
  dropout: 0.3
  l2: 10 # nodes have few ratings, so their rows are kept small
  dense_rate: 0.2
train:
  epochs: 100
  lr: 0.03
split:
  valid_share: 0
