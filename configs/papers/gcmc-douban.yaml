# GC-MC's protocol on Douban: the given split, with the user graph as features.
#   gaedist train douban --config configs/papers/gcmc-douban.yaml --out RUN
model:
  name: gcmc
  l2: 0.3
  dense_rate: 0.02
train:
  epochs: 150
  lr: 0.2
  batch_edges: 60000
split:
  valid_share: 0
