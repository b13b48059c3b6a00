"""The one training loop, and the plan that takes a model's heads through it."""
