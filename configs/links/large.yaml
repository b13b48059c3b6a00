# gae on millions of links without features: small samples, long strides, and part of one epoch.
model: {name: gae, fanout: 2, asked_share: 0.25, dense_rate: 0.2}
train: {lr: 0.05, batch_edges: 500000, epochs: 1}
