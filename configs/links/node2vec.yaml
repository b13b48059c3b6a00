# Grover and Leskovec (2016): longer walks that seldom go back, and tend outwards.
model: {name: deepwalk, steps: 10, p: 2, q: 0.5}
