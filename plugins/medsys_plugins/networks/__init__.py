"""Pretrained networks: their weights, their graphs and the sessions that run them."""
