"""The measures of attention maps (Bylinskii et al., 2018) and of found faces."""

import numpy as np

from lookalike_vision.relations.boxes import iou

_TINY = np.finfo(np.float64).eps


def attention_scores(ours, truth, fixations):
    """CC, NSS, AUC, KL and SIM for two maps of the photo's size, and fixations as rows of x, y."""
    ours, truth = (values.astype(np.float64) / values.sum() for values in (ours, truth))
    looked = ours[fixations[:, 1], fixations[:, 0]]
    ranked = np.sort(ours, axis=None)
    below = (np.searchsorted(ranked, looked, "left") + np.searchsorted(ranked, looked, "right")) / 2
    return {
        "CC": np.corrcoef(ours.ravel(), truth.ravel())[0, 1],
        "NSS": (looked.mean() - ours.mean()) / ours.std(),
        "AUC": below.mean() / ours.size,
        "KL": (truth * np.log(_TINY + truth / (ours + _TINY))).sum(),
        "SIM": np.minimum(ours, truth).sum(),
    }


def face_counts(scene, labels, size):
    """Wide faces labelled and found, wide finds made and right, and the found faces' landmark errors.

    A find matches one label, at an IoU of 0.5. One that matches a doubtful label is not counted.
    """
    boxes = np.array([label["box"] for label in labels]).reshape(-1, 4)
    sure = np.array([label["score"] >= 0.8 for label in labels], bool)
    wanted = sure & (boxes[:, 2] - boxes[:, 0] > 0.08 * size.width)
    overlap = iou((scene.faces * (*size, *size))[:, None], boxes.clip(0, (*size, *size)))
    counts = {"labelled": wanted.sum(), "found": 0, "made": 0, "right": 0}
    errors = []
    for face, landmarks, row in zip(scene.faces, scene.landmarks, overlap, strict=True):
        match = row.argmax() if row.size and row.max() >= 0.5 else None
        if face[2] - face[0] > 0.08 and (match is None or sure[match]):
            counts["made"] += 1
            counts["right"] += match is not None
        if match is not None:
            overlap[:, match] = 0
            if wanted[match]:
                counts["found"] += 1
                missed_by = np.linalg.norm(landmarks * size - labels[match]["landmarks"], axis=1)
                errors.append(missed_by.mean() / (boxes[match, 2] - boxes[match, 0]))
    return counts, errors
