"""Logistic regression and label propagation, with their settings chosen on validation scores."""

import gzip
from collections.abc import Iterator
from typing import Any

import numpy as np
from scipy import sparse
from sklearn import linear_model, metrics, multiclass, preprocessing

import graphfeed
from sets import DataSet

PENALTIES = (0.01, 0.1, 1, 10, 100)
SPREADS = (0.1, 0.5, 0.9, 0.99)
# Where a node can have several classes: the least score that counts as a yes.
THRESHOLDS = (0.03, 0.05, 0.075, 0.1, 0.15, 0.2, 0.3, 0.4, 0.5)


class Problem:
    """All node types as one undirected graph, with the labelled type first."""

    def __init__(self, data_set: DataSet) -> None:
        data: Any = graphfeed.load(task=data_set.task, **data_set.dataset)
        self.y: Any = data.labels()
        self.sides = data.splits()
        self.is_regression = data_set.task == "regression"
        starts = dict(zip(data.node_types, np.cumsum([0, *data.node_types.values()]), strict=False))
        lists = [
            data.edge_index(name) + np.c_[[starts[a], starts[b]]] for a, name, b in data.relations
        ]
        edges = np.concatenate(lists, axis=1)
        shape = (data.num_nodes, data.num_nodes)
        joined = sparse.csr_array((np.ones(edges.shape[1]), tuple(edges)), shape=shape)
        self.adjacency = ((joined + joined.T) > 0).astype(float)
        self.degrees = np.maximum(self.adjacency.sum(1), 1)
        self.x: Any = data.features()
        self.is_collection = data_set.task == "graph"
        if self.is_collection:
            with gzip.open(data_set.dataset["path"] / "raw/num-node-list.csv.gz") as file:
                sizes = np.loadtxt(file, dtype=int)
            self.x = np.add.reduceat(self.x, np.cumsum(sizes) - sizes)
        if self.x is None:
            self.x = np.log(self.degrees[: len(self.y), None])

    def scores(self, answers: Any) -> Iterator[tuple[float, float]]:
        """The validation and the test score, for each way to decide."""
        sides = [(self.y[self.sides[side]], answers[self.sides[side]]) for side in ("val", "test")]
        (y_val, val), (y_test, test) = sides
        if self.is_regression:
            yield metrics.r2_score(y_val, val), metrics.r2_score(y_test, test)
        elif self.y.ndim == 2:
            for least in THRESHOLDS:
                yield (
                    metrics.f1_score(y_val, val >= least, average="micro"),
                    metrics.f1_score(y_test, test >= least, average="micro"),
                )
        elif answers.shape[1] == 2:
            yield metrics.roc_auc_score(y_val, val[:, 1]), metrics.roc_auc_score(y_test, test[:, 1])
        else:
            yield np.mean(val.argmax(1) == y_val), np.mean(test.argmax(1) == y_test)

    def linear(self) -> Iterator[Any]:
        """On the features or, without any, on the degree. Numbers get ridge regression."""
        train = self.sides["train"]
        x = preprocessing.maxabs_scale(sparse.csr_matrix(self.x))
        for penalty in PENALTIES:
            if self.is_regression:
                yield linear_model.Ridge(penalty).fit(x[train], self.y[train]).predict(x)
                continue
            model = linear_model.LogisticRegression(C=1 / penalty, max_iter=500)
            if self.y.ndim == 2:
                yield (
                    multiclass.OneVsRestClassifier(model)
                    .fit(x[train], self.y[train])
                    .predict_proba(x)
                )
                continue
            answers = np.zeros((len(self.y), self.y.max() + 1))
            model.fit(x[train], self.y[train])
            answers[:, model.classes_] = model.predict_proba(x)
            yield answers

    def propagated(self) -> Iterator[Any]:
        """Label spreading (Zhou et al.), over the spread weight of the training nodes."""
        train = self.sides["train"]
        rows = self.y[train]
        if rows.ndim == 1:
            rows = rows[:, None] if self.is_regression else np.eye(self.y.max() + 1)[rows]
        given = np.zeros((len(self.degrees), rows.shape[1] + 1))
        given[train] = np.c_[rows, np.ones(len(train))]
        scale = sparse.diags_array(self.degrees**-0.5)
        step = scale @ self.adjacency @ scale
        for spread in SPREADS:
            state = given
            for _ in range(50):
                state = spread * (step @ state) + (1 - spread) * given
            yield ((state[:, :-1] + 1e-30 * rows.mean(0)) / (state[:, -1:] + 1e-30))[: len(self.y)]


def baseline_scores(data_set: DataSet) -> list[tuple[float, float] | None]:
    """The validation and the test score of each of the two, where it applies."""
    if data_set.task == "link":
        return [None, None]
    problem = Problem(data_set)
    methods = [problem.linear(), () if problem.is_collection else problem.propagated()]
    tried = [[both for answers in all_ for both in problem.scores(answers)] for all_ in methods]
    return [max(scores, key=lambda both: both[0], default=None) for scores in tried]
