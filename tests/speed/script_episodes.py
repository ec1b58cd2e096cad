"""6,000 episodes through EasyFSL's own sampler and methods: 1,000 for each method at 1 and 5 shots."""

import sys
from unittest import mock

import numpy as np
import torch
from torch.utils.data import DataLoader

# EasyFSL imports torchvision for its backbones, which stored features do not need.
for name in ("", ".transforms", ".models", ".models.resnet", ".datasets"):
    sys.modules[f"torchvision{name}"] = mock.MagicMock(VisionDataset=object)
torch.utils.data.Sampler.__init__ = lambda self, data_source=None: None  # an argument that torch has dropped

from easyfsl.datasets import FeaturesDataset  # noqa: E402
from easyfsl.methods import BDCSPN, PrototypicalNetworks, SimpleShot  # noqa: E402
from easyfsl.samplers import TaskSampler  # noqa: E402

with np.load(sys.argv[1]) as arrays:
    X, y = torch.tensor(arrays["X"], dtype=torch.float32), np.unique(arrays["y"], return_inverse=True)[1]
is_novel = y % 2 == 1
novel = FeaturesDataset(y[is_novel].tolist(), X[is_novel], [])
for method in (PrototypicalNetworks(), SimpleShot(feature_centering=X[~is_novel].mean(0)), BDCSPN()):
    for shots in (1, 5):
        sampler = TaskSampler(novel, n_way=5, n_shot=shots, n_query=15, n_tasks=1000)
        accuracies = []
        with torch.no_grad():
            for support, labels, queries, truth, _ in DataLoader(
                novel, batch_sampler=sampler, collate_fn=sampler.episodic_collate_fn
            ):
                method.process_support_set(support, labels)
                accuracies.append((method(queries).argmax(1) == truth).float().mean().item())
        print(type(method).__name__, shots, np.mean(accuracies))
