"""Bayesian posteriors, their moves, and what the samplers need to know about them."""
