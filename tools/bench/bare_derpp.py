"""DER++ on Split-MNIST at K = 200 as one plain torch loop: the yardstick for the engine's overhead."""

import random
from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional as F

K, BATCH, MEMORY_BATCH, LR, ALPHA, BETA = 200, 10, 128, 0.03, 0.2, 1.0


def train(tasks: Sequence[tuple[Tensor, Tensor]]) -> nn.Module:
    net = nn.Sequential(nn.Linear(784, 100), nn.ReLU(), nn.Linear(100, 100), nn.ReLU(), nn.Linear(100, 10))
    optimizer = torch.optim.SGD(net.parameters(), LR)
    kept_x, kept_y, kept_z, seen = torch.zeros(K, 784), torch.zeros(K, dtype=torch.long), torch.zeros(K, 10), 0
    for images, labels in tasks:
        inputs = images.flatten(1) / 255
        for rows in torch.randperm(len(labels)).split(BATCH):
            x, y = inputs[rows], labels[rows]
            matched, relabelled = (torch.randperm(min(seen, K))[:MEMORY_BATCH] for _ in range(2))
            # One pass for all three batches, as in the engine. Three passes would be an easier yardstick.
            logits = net(torch.cat([x, kept_x[matched], kept_x[relabelled]]))
            z, z_matched, z_relabelled = logits.split([len(x), len(matched), len(relabelled)])
            loss = F.cross_entropy(z, y)
            if seen:
                loss = loss + ALPHA * F.mse_loss(z_matched, kept_z[matched])
                loss = loss + BETA * F.cross_entropy(z_relabelled, kept_y[relabelled])
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
            for row in range(len(x)):
                if (slot := seen if seen < K else random.randrange(seen + 1)) < K:
                    kept_x[slot], kept_y[slot], kept_z[slot] = x[row], y[row], z[row].detach()
                seen += 1
    return net
