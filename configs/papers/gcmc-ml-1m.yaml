# GC-MC's protocol on MovieLens 1M: a random 90/10 split, without features, and with ordinal weight sharing.
#   gaedist train ml-1m/ratings.dat --config configs/papers/gcmc-ml-1m.yaml --out RUN
model:
  name: gcmc
  accumulate: sum
  hidden: 96
  k: 64
  dropout: 0.3
  l2: 0.01
  asked_share: 0.5
  dense_rate: 0.04
train:
  epochs: 300
  lr: 0.1
  batch_edges: 150000
split:
  test_share: 0.1
  valid_share: 0
