"""What the benchmarks add to the library's scores, and the page that they write."""

import doc_tables
import numpy as np
import pytest
from public import IOUS, mean_average_precision
from scipy.optimize import linear_sum_assignment

from support import objects_of


def test_the_pages_tables_are_those_of_the_kept_figures():
    page = doc_tables.PAGE.read_text(encoding="utf-8")
    assert page.count("<!-- ") > 10 and doc_tables.with_tables(page) == page


def test_mean_average_precision_is_that_of_the_best_assignment_at_each_iou():
    rng, places = np.random.default_rng(0), np.indices((60, 60))
    centres = rng.uniform(8, 52, (12, 2, 1, 1))
    truth = [np.hypot(*(places - centre)) < 7 for centre in centres]
    found = [np.hypot(*(places - c - rng.normal(0, 1, c.shape))) < 7 for c in centres[2:]]
    ious = np.array([[(a & b).sum() / (a | b).sum() for b in found] for a in truth])
    hits = np.array([(ious >= at)[linear_sum_assignment(ious < at)].sum() for at in IOUS])
    expected = np.mean(hits / (len(truth) + len(found) - hits))
    assert 0.1 < expected < 0.8
    pair = objects_of(truth), objects_of(found)
    assert mean_average_precision([pair]) == pytest.approx(expected)
