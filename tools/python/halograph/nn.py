"""A trained model as a torch module of PyG's layers."""

from collections.abc import Callable, Mapping, Sequence
from itertools import pairwise
from pkgutil import resolve_name
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch_geometric.nn import GINConv, RGCNConv
from torch_geometric.utils import add_remaining_self_loops, scatter

from halograph._edge_features import EdgeFeatures, indicator_bases, read_edge_features
from halograph._files import Array, PathLike, attribute, open_file, read
from halograph._graph import Graph, as_graph
from halograph._inputs import edge_inputs, node_inputs, structure_input
from halograph._label_input import label_inputs, split_in_use
from halograph._layers import LAYER_TYPES
from halograph._messages import Error, listing, reworded
from halograph._runs import model_path
from halograph._structure import read_structure
from halograph._trained import read_trained
from halograph._training import saved, scratch_folder

__all__ = ["Model"]

NORMS = {"none": nn.Identity, "layer": nn.LayerNorm, "batch": nn.BatchNorm1d}
ACTIVATIONS = {"relu": nn.ReLU, "elu": nn.ELU}
JOINS: dict[str, Callable[[list[Tensor]], Tensor]] = {
    "cat": lambda outputs: torch.cat(outputs, dim=1),
    "max": lambda outputs: torch.stack(outputs, dim=-1).max(dim=-1)[0],
    "sum": lambda outputs: torch.stack(outputs).sum(dim=0),
}
QUANTILES = ("feature_quantiles", "feature_scores")
CHOICES = {
    "model": tuple(LAYER_TYPES),
    "norm": tuple(NORMS),
    "activation": tuple(ACTIVATIONS),
    "jk": ("none", *JOINS),
    "normalize_features": ("none", "row", "standard", "quantile"),
    "structure": ("none", "degree", "spectral"),
}


class RelationConv(RGCNConv):  # type: ignore[misc, unused-ignore]
    """Always takes the mean within each relation.

    With pyg-lib, RGCNConv may take one mean over the edges of all relations, sorted or not.
    """

    def forward(self, x: Tensor, edge_index: Tensor, edge_type: Tensor) -> Tensor:
        weight = self.weight
        if self.num_bases is not None:
            weight = torch.einsum("rb,bio->rio", self.comp, weight)
        out = x @ self.root
        for relation in range(self.num_relations):
            own, size = edge_index[:, edge_type == relation], (len(x), len(x))
            out = out + self.propagate(own, x=x, edge_type_ptr=None, size=size) @ weight[relation]
        return out if self.bias is None else out + self.bias


class PerceptronConv(GINConv):  # type: ignore[misc, unused-ignore]
    """GINConv over Linear, ReLU and Linear."""

    def __init__(self, width_in: int, hidden: int, width_out: int, bias: bool) -> None:
        first, second = nn.Linear(width_in, hidden, bias), nn.Linear(hidden, width_out, bias)
        super().__init__(nn.Sequential(first, nn.ReLU(), second))


def _count(file: Any, name: str) -> int:
    return int(file.attrs[name])


def _graph_layer(file: Any, width_in: int, width_out: int, last: bool) -> Any:
    kind, bias = LAYER_TYPES[attribute(file, "model")], not _count(file, "no_bias")
    edges = read_edge_features(file)
    more = {"edge_dim": len(edges.names)} if edges and edges.in_attention else {}
    return resolve_name(kind.module)(
        width_in, *kind.arguments(file, width_out, last), bias=bias, **more
    )


def _normal_scores(x: Tensor, values: Array, scores: Array) -> Tensor:
    columns = map(np.interp, x.detach().cpu().float().numpy().T, values, scores)
    return torch.from_numpy(np.stack([*columns], axis=1)).to(x.device)


def _scaled_edges(features: EdgeFeatures, edge_attr: Tensor | None, edges: int) -> Tensor:
    bases = indicator_bases(features.names)
    shape = [edges, len(features.names) - len(bases)]
    own = None if edge_attr is None else edge_attr.to_dense().double()
    own = own[:, None] if own is not None and own.dim() == 1 else own
    if own is not None and list(own.shape) == shape:
        own = torch.cat([own, own[:, bases].isnan()], dim=1)
    if own is None or list(own.shape) != [edges, len(features.names)]:
        raise Error(
            f"this model takes edge features; give edge_attr of the shape {shape}, or call it "
            "with read_inputs"
        )
    own = torch.where(own.isnan(), own.new_tensor(features.fills), own)
    if features.moments:
        return (own - own.new_tensor(features.moments[0])) / own.new_tensor(features.moments[1])
    return _normal_scores(own, *features.quantiles) if features.quantiles else own


class Model(nn.Module):  # type: ignore[misc, unused-ignore]
    """Gives the logits of `halograph predict`. Its parameters have the names in model.h5.

    A regression gives its predictions, in the units of the targets.

    class_names: a string for each logit, or target.
    regression: whether it predicts numbers.
    multilabel: whether a node has the labels with `logits > thresholds`, or one class.
    thresholds: [classes] logits, zeros for 0.5. With one class per node they are None, unless two
        classes were given a threshold: the class is then `(logits - thresholds).argmax(dim=1)`.
    takes_labels: whether it was trained with --label-input, and so needs `labels`.
    feature_names: those of x's columns or None; where features go by type, a dict of that.
    edge_feature_names: those of edge_attr's columns, or None where it takes none.
    node_types, relations: the names that node_type and edge_type number, or None.
    classified_types: the node types whose logits mean something, or None without types.
    undirected: whether the edges of the training data were mirrored.
    """

    thresholds: Tensor | None
    feature_mean: Tensor | None
    feature_deviation: Tensor | None

    def __init__(self, run: PathLike) -> None:
        super().__init__()
        with open_file(model_path(run), "model") as file:
            for name, known in CHOICES.items():
                if attribute(file, name, "none") not in known:
                    raise Error(
                        f"{file.filename} has the {name} {attribute(file, name)!r}, which this "
                        "package does not know; install a newer halograph package"
                    )
            self._describe(file)
            with torch.random.fork_rng(devices=[]):  # initial weights leave the user's seed alone
                self._build_input(file)
                self._build_stack(file)
            self._load_weights(file)
        # For read_inputs, by when a temporary run may be gone.
        self._content = model_path(run).read_bytes()
        self.eval()

    def _describe(self, file: Any) -> None:
        self._trained = trained = read_trained(file)
        self._scaling = attribute(file, "normalize_features")
        self._quantiles = [read(file, name) for name in QUANTILES if name in file]
        self._structure = read_structure(file)
        self._edge_features = edges = read_edge_features(file)
        self.edge_feature_names = edges.names if edges else None
        self._mean_width = len(edges.names) if edges and not edges.in_attention else 0
        self._self_loops = bool(attribute(file, "self_loops"))
        classes = _count(file, "classes")
        self.class_names = trained.class_names
        self.multilabel = trained.multilabel
        self.regression = trained.target_scale is not None
        self.takes_labels = "label_input" in file.attrs and bool(file.attrs["label_input"] > 0)
        by_type = {name: own.names for name, own in trained.types.items() if own.width}
        self.feature_names = trained.shared.names if trained.shared.width else by_type or None
        self.node_types = list(trained.types) or None
        flags = read(file, "classified_types") if "classified_types" in file else None
        classified = [name for at, name in enumerate(trained.types) if flags is None or flags[at]]
        self.classified_types = classified or None
        self.relations = trained.relation_names
        self.undirected = trained.mirrored
        for name in ("thresholds", "feature_mean", "feature_deviation"):
            values = torch.from_numpy(read(file, name)) if name in file else None
            self.register_buffer(name, values, persistent=False)
        if self.multilabel and self.thresholds is None:
            self.thresholds = torch.zeros(classes)

    def _build_input(self, file: Any) -> None:
        trained = self._trained
        widths = [own.width for own in trained.types.values()] or [0]
        self._embeds = not (trained.shared.width or all(widths) or self._structure)
        added = self._mean_width + (self._structure.width if self._structure else 0)
        self._beside = added if self._embeds else 0  # means that follow embeddings and projections
        added -= self._beside
        self._is_plain = bool(trained.shared.width or (added and not trained.types))
        self._width: int = (  # that the first layer gets, before those and the labels
            trained.shared.width + added
            if self._is_plain
            else attribute(file, "embedding_dim", 0) or _count(file, "hidden")
        )
        self.inputs = nn.ModuleDict()
        for number, own in enumerate(trained.types.values()):
            if own.width + added not in (0, self._width):
                self.inputs[str(number)] = nn.Linear(own.width + added, self._width)
        rows = len(trained.embedded_ids) if self._embeds else 0
        self.embedding = nn.Embedding(rows, self._width) if rows else None

    def _build_stack(self, file: Any) -> None:
        first, hidden = _count(file, "pre_layers"), _count(file, "hidden")
        end = first + _count(file, "layers")
        width = self._width + self._beside
        width += self.takes_labels * len(self.class_names) * (1 + self.regression)
        self._jk = attribute(file, "jk", "none")
        post = end + (self._jk != "none")
        depth, bare = post + _count(file, "post_layers"), attribute(file, "pre_linear", 0)
        widths = [width, *[hidden] * (bare + depth - 1), len(self.class_names)]
        self.pre_linear = nn.ModuleList(nn.Linear(*widths[:2]) for _ in range(bare))
        shapes = list(pairwise(widths[bare:]))
        norms = [NORMS[attribute(file, "norm")](hidden) for _ in shapes[1:]]
        self.pre = nn.ModuleList(nn.Linear(*shape) for shape in shapes[:first])
        self.convs = nn.ModuleList(
            _graph_layer(file, *shapes[at], last=at == depth - 1) for at in range(first, end)
        )
        residuals = shapes[first:end] if _count(file, "residual") else []
        self.res = nn.ModuleList(nn.Linear(*shape) for shape in residuals)
        joined = hidden * (end - first if self._jk == "cat" else 1)
        self.lin = nn.Linear(joined, shapes[end][1]) if post > end else None
        self.post = nn.ModuleList(nn.Linear(*shape) for shape in shapes[post:])
        self.pre_norms = nn.ModuleList(norms[:first])
        self.norms = nn.ModuleList(norms[first:end])
        self.lin_norm = norms[end] if end < post < depth else None
        self.post_norms = nn.ModuleList(norms[post:])
        self.activation = ACTIVATIONS[attribute(file, "activation")]()

    def _load_weights(self, file: Any) -> None:
        wanted = {k: v.shape for k, v in self.state_dict().items() if v.is_floating_point()}
        stored = {name: file[name].shape for name in file if "." in name and file[name].size}
        if odd := [name for name in wanted | stored if wanted.get(name) != stored.get(name)]:
            raise Error(
                f"{file.filename} and PyG's layers differ in {listing(odd)}; the file is damaged, "
                "or PyG is older than 2.5"
            )
        weights = {name: torch.from_numpy(read(file, name)) for name in stored}
        self.load_state_dict(weights, strict=False)

    def read_inputs(
        self,
        dataset: Graph | PathLike,
        *,
        undirected: bool = False,
        drop_relations: str | Sequence[str] | None = None,
    ) -> dict[str, Any]:
        """The arguments of `forward` for a Graph or a dataset, on the module's device.

        Features, types and relations are matched by name, and embeddings by id. Edges are
        mirrored and reversed as in training, and the features of --structure are made from them.
        The other arguments are those of `predict`.
        """
        weight = next(self.parameters())

        def convert(values: Any) -> Any:
            if isinstance(values, dict):
                return {name: convert(inner) for name, inner in values.items()}
            if values is None or isinstance(values, int):
                return values
            dtype = {"f": weight.dtype, "b": torch.bool}.get(values.dtype.kind, torch.long)
            return torch.from_numpy(values).to(weight.device, dtype)

        trained = self._trained
        dropped = [drop_relations] if isinstance(drop_relations, str) else [*(drop_relations or ())]
        options = {"undirected": undirected or None, "drop_relations": dropped or None}
        with scratch_folder() as folder:
            (model := folder / "model.h5").write_bytes(self._content)
            with (
                reworded(lambda text: text.replace(str(model), "the model")),
                saved(as_graph(dataset), folder, options, like=model) as path,
            ):
                with open_file(path, "dataset") as file:
                    inputs = node_inputs(file, trained, embeds=self._embeds)
                    inputs |= edge_inputs(file, trained, self._edge_features, dropped)
                    if structure := self._structure:
                        inputs["structure"] = structure_input(file, trained, structure, inputs)
                if self.takes_labels:
                    split = split_in_use(path, model, trained, options)
                    with open_file(path, "dataset") as file:
                        inputs |= label_inputs(file, trained, split)
        return dict(convert(inputs))

    def _scale(self, x: Tensor, width: int, first: int) -> Tensor:
        """In double precision, as halograph does, since a year or a date would lose its spread."""
        if x.dim() != 2 or x.shape[1] != width:
            raise Error(f"x has the shape {list(x.shape)}, but the model needs [nodes, {width}]")
        x = x.to_dense()
        if self.feature_mean is not None and self.feature_deviation is not None:
            columns = slice(first, first + width)
            x = (x.double() - self.feature_mean[columns]) / self.feature_deviation[columns]
        elif self._quantiles:
            x = _normal_scores(x, *(table[first : first + width] for table in self._quantiles))
        elif self._scaling == "row":
            norms = x.double().abs().sum(dim=1, keepdim=True)
            x = x / norms.masked_fill(norms == 0, 1)
        return x.to(next(self.parameters()).dtype)

    def _added_columns(
        self,
        rows: Tensor | None,
        edge_index: Tensor,
        edge_attr: Tensor | None,
        structure: Tensor | None,
    ) -> list[Tensor]:
        """What follows each node's own features or embedding. `rows` has one for each node."""
        added = []
        if self._structure:
            if structure is None or structure.shape[1:] != (self._structure.width,):
                raise Error("this model was trained with --structure; call it with read_inputs")
            added, rows = [structure], structure
        if not self._mean_width or edge_attr is None or rows is None:  # _assemble refuses the last
            return added
        return [scatter(edge_attr, edge_index[1], 0, len(rows), "mean"), *added]

    def _assemble(
        self,
        x: Any,
        node_type: Tensor | None,
        embedding_row: Tensor | None,
        added: list[Tensor],
    ) -> Tensor:
        if width := self._trained.shared.width:
            if not isinstance(x, Tensor):
                raise Error("this model takes x as one tensor of features")
            return torch.cat([self._scale(x, width, 0), *added], dim=1)
        if self._is_plain:
            return torch.cat(added, dim=1)
        nodes = node_type if self._trained.types else embedding_row
        if nodes is None or isinstance(x, Tensor):
            raise Error("this model has embeddings or features by type; call it with read_inputs")
        h = next(self.parameters()).new_zeros(len(nodes), self._width)
        first, lacks_rows = 0, embedding_row is None and not added
        for number, (name, own) in enumerate(self._trained.types.items()):
            rows = nodes == number
            if rows.any() and (name not in (x or {}) if own.width else lacks_rows):
                raise Error(f"the nodes of {name!r} need {'x' if own.width else 'embedding_row'}")
            if (own.width or added) and rows.any():
                scaled = [self._scale(x[name], own.width, first)] if own.width else []
                joined = torch.cat([*scaled, *(columns[rows] for columns in added)], dim=1)
                h[rows] = self.inputs[str(number)](joined) if str(number) in self.inputs else joined
            first += own.width
        if self.embedding is not None and embedding_row is not None:
            known = embedding_row >= 0
            h[known] = self.embedding(embedding_row[known])
        return h

    def forward(
        self,
        x: Tensor | Mapping[str, Tensor] | None,
        edge_index: Tensor,
        edge_weight: Tensor | None = None,
        edge_type: Tensor | None = None,
        node_type: Tensor | None = None,
        embedding_row: Tensor | None = None,
        *,
        labels: Tensor | None = None,
        label_masks: Tensor | None = None,
        label_pass: Tensor | None = None,
        structure: Tensor | None = None,
        edge_attr: Tensor | None = None,
    ) -> Tensor:
        """The logits [nodes, classes], or the predictions of a regression [nodes, targets].

        x: the features before scaling; where they go by type, a dict of each type's rows.
        edge_index: with the reverse edges of the training data, and without repeats.
        embedding_row: each node's row in `embedding`, or -1.
        labels: [nodes, classes], 1 where the model is shown that a node has a class, else 0. For a
            regression the values that it is shown, and NaN elsewhere.
        label_masks, label_pass: [passes, nodes] the nodes whose labels each pass shows, and
            [nodes] the pass that gives each node's logits. Without them, one pass shows all.
        structure: the features of --structure, as `read_inputs` makes them.
        edge_attr: [edges, features] before scaling, with NaN for a missing value. The indicators
            among `edge_feature_names` may be left out.
        """
        if self._edge_features:
            edge_attr = _scaled_edges(self._edge_features, edge_attr, edge_index.shape[1])
            edge_attr = edge_attr.to(next(self.parameters()).dtype)
        rows = x if isinstance(x, Tensor) else node_type
        rows = embedding_row if rows is None else rows
        added = self._added_columns(rows, edge_index, edge_attr, structure)
        h = self._assemble(x, node_type, embedding_row, [] if self._beside else added)
        if self._beside:
            h = torch.cat([h, *added], dim=1)
        if self._self_loops:
            edge_index, _ = add_remaining_self_loops(edge_index, num_nodes=len(h))
        edges: list[Tensor | None] = [edge_index]
        if self._edge_features and self._edge_features.in_attention:
            edges.append(edge_attr)
        if self._trained.takes_weights:
            edges.append(edge_weight)
        if self._trained.tells_relations:
            if edge_type is None and self._trained.relations > 1:
                raise Error("this model tells relations apart, and needs edge_type")
            edges.append(torch.zeros_like(edge_index[0]) if edge_type is None else edge_type)
        if not self.takes_labels:
            return self._outputs(h, edges)
        shape = [len(h), len(self.class_names)]
        if labels is None or list(labels.shape) != shape:
            raise Error(f"this model takes known labels; give labels of the shape {shape}")
        labels = self._label_columns(labels).to(h)
        if label_masks is None or label_pass is None:
            return self._outputs(torch.cat([h, labels], dim=1), edges)
        logits = h.new_zeros(shape)
        for number in label_pass.unique():
            shown, rows = labels * label_masks[number, :, None], label_pass == number
            logits[rows] = self._outputs(torch.cat([h, shown], dim=1), edges)[rows]
        return logits

    def _label_columns(self, labels: Tensor) -> Tensor:
        """A regression takes standardised values, and then a 1 for each that is known."""
        if self._trained.target_scale is None:
            return labels
        mean, deviation = torch.from_numpy(self._trained.target_scale).to(labels.device)
        known = ~labels.isnan()
        values = torch.where(known & (deviation > 0), (labels - mean) / deviation, 0)
        return torch.cat([values, known.to(values)], dim=1)

    def _outputs(self, h: Tensor, *inputs: Any) -> Tensor:
        z = self._run_layers(h, *inputs)
        if self._trained.target_scale is None:
            return z
        mean, deviation = torch.from_numpy(self._trained.target_scale).to(z.device)
        return (mean + deviation * z).to(z.dtype)

    def _run_layers(self, h: Tensor, edges: list[Tensor | None]) -> Tensor:
        for layer in self.pre_linear:
            h = layer(h)
        layers = [*self.pre, *self.convs, self.lin, *self.post]
        norms = [*self.pre_norms, *self.norms, self.lin_norm, *self.post_norms]
        norms = [norm for norm in norms if norm is not None]
        outputs: list[Tensor] = []
        for at, layer in enumerate(layer for layer in layers if layer is not None):
            conv = at - len(self.pre)
            if layer is self.lin:
                h = JOINS[self._jk](outputs)
            z = layer(h) if isinstance(layer, nn.Linear) else layer(h, *edges)
            if 0 <= conv < len(self.res):
                z = z + self.res[conv](h)
            h = self.activation(norms[at](z)) if at < len(norms) else z
            if self.lin is not None and 0 <= conv < len(self.convs):
                outputs.append(h)
        return h
