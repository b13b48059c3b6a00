# GC-MC's protocol on YahooMusic: the given split, with the item graph as features.
#   gaedist train yahoo-music --config configs/papers/gcmc-yahoo-music.yaml --out RUN
model:
  name: gcmc
train:
  epochs: 300
split:
  valid_share: 0
