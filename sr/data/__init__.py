"""Samples to train and to score on."""
