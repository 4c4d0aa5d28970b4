"""Turns arrays, frames and the graphs of PyG and DGL into a Graph."""
