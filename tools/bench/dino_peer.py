"""What a user would write in an hour: DINOv2-small, and scikit-learn's logistic regression on its features."""

import sys
from pathlib import Path

import numpy as np
import torch
from PIL import Image
from sklearn.linear_model import LogisticRegression
from transformers import AutoImageProcessor, AutoModel

NAME = "facebook/dinov2-small"


@torch.no_grad()
def features_and_labels(folder: str) -> tuple[np.ndarray, list[str]]:
    files, parts = sorted(Path(folder).glob("*/*")), []
    for start in range(0, len(files), 16):
        images = [Image.open(file).convert("RGB") for file in files[start : start + 16]]
        parts.append(network(**processor(images, return_tensors="pt")).pooler_output.numpy())
    return np.concatenate(parts), [file.parent.name for file in files]


if __name__ == "__main__":
    processor, network = AutoImageProcessor.from_pretrained(NAME), AutoModel.from_pretrained(NAME).eval()
    train, test = map(features_and_labels, sys.argv[1:])
    print(100 * LogisticRegression(max_iter=1000).fit(*train).score(*test))
