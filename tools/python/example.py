"""From PyG to halograph and back: python example.py FOLDER, with halograph on the PATH."""

import subprocess
import sys
from pathlib import Path

import torch
from torch_geometric.datasets import KarateClub

import halograph

folder = Path(sys.argv[1])
folder.mkdir(parents=True, exist_ok=True)
dataset, run, output = folder / "karate.h5", folder / "run", folder / "predictions.csv"

# There: the club comes with PyG, and has one train node for each of its four groups.
data = KarateClub()[0]
data.test_mask = ~data.train_mask
members = [f"{number:03}" for number in range(data.num_nodes)]
groups = ["red", "green", "blue", "grey"]
halograph.from_pyg(data, ids=members, class_names=groups).save(dataset, undirected=True)

options = ["--layers", "2", "--hidden", "16", "--epochs", "50"]
subprocess.run(["halograph", "train", dataset, *options, "-o", run], check=True)
subprocess.run(["halograph", "predict", dataset, "--from", run, "-o", output], check=True)

# Back, as frames.
print(halograph.read_summary(run)[["best_epoch", "train_accuracy", "test_accuracy"]])
predictions = halograph.read_predictions(output).set_index("node")
print(predictions.head())

# Back, as a torch module that takes the graph as PyG has it.
model = halograph.load_model(run)
with torch.no_grad():
    logits = model(data.x, data.edge_index)
classes = [model.class_names[number] for number in logits.argmax(dim=1)]
agreeing = (predictions.loc[members, "prediction"] == classes).sum()
print(f"torch and halograph agree on {agreeing} of {len(members)} members")
