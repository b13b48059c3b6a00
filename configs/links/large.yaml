# gae on tens of millions of links without features. A step reaches most nodes anyway, so steps are few and long.
model: {name: gae, fanout: 8, asked_share: 0.25, dense_rate: 0.2}
train: {lr: 0.2, batch_edges: 4000000, epochs: 2}
