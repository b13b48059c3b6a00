# I-AutoRec on MovieLens 1M. The settings were chosen on validation edges; this trains on all.
model: {name: autorec, k: 400, l2: 105, lift: 2.5}
train: {lr: 0.008, batch_edges: 450000, epochs: 200}
split: {valid_share: 0}
