# Tang et al. (2015): walks of one step. Undirected links give the first order, and directed ones the second.
model: {name: deepwalk, steps: 1, negatives: 5}
