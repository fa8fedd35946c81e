"""Hold a result's figures by class against scikit-learn's on its predictions, and print how many confusions it has."""

import json
import sys
from pathlib import Path

from sklearn.metrics import balanced_accuracy_score, confusion_matrix, recall_score

result = json.loads(Path(sys.argv[1]).read_text())
accuracy = result["accuracy"]
truth = [image["label"] for image in result["predictions"]]
answers = [image["top5"][0]["class"] for image in result["predictions"]]

present = sorted(set(truth))
recalls = recall_score(truth, answers, labels=present, average=None)
expected = [(label, truth.count(label), recall) for label, recall in zip(present, recalls, strict=True)]
assert [(entry["class"], entry["images"], entry["top1"]) for entry in accuracy["per_class"]] == expected
assert abs(accuracy["balanced_top1"] - balanced_accuracy_score(truth, answers)) < 1e-12

classes = range(result["model"]["classes"])
matrix = confusion_matrix(truth, answers, labels=classes)
wrong = sorted((-matrix[a][b], a, b) for a in classes for b in classes if a != b and matrix[a][b])
assert [(-entry["images"], entry["label"], entry["predicted"]) for entry in accuracy["confusions"]] == wrong[:20]
print(len(wrong))
