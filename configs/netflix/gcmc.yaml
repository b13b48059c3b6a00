# GC-MC for 100 M ratings on two cores: narrow, and with capped samples.
model:
  name: gcmc
  k: 32
  hidden: 80 # 16 for each of five levels
  fanout: 64
  norm: left
  dropout: 0.1
train:
  epochs: 4
  lr: 0.3
  batch_edges: 1500000
