import json

import numpy as np
import pytest
from PIL import Image
from pycocotools import mask as coco_masks
from pycocotools.coco import COCO

import unclump
from support import assert_same_objects, disk, objects_of, write
from unclump.core.errors import InputError
from unclump.io.annotations.coco import write_coco
from unclump.io.annotations.masks import write_mask_folder
from unclump.io.archives import pack_objects, read_records, unpack_objects, write_records

SHAPE = (40, 2000)
MASKS = [disk(SHAPE, 12, 15, 8), disk(SHAPE, 20, 18, 7), disk(SHAPE, 60, 30, 5)]


@pytest.mark.parametrize(
    "text",
    [
        "x,y\n1.5,2\n30,4.25\n",
        "index,axis-0,axis-1\n0,2,1.5\n1,4.25,30\nTotal,6.25,31.5\n",
        " ,Label,Area,X,Y\n1,a,9,2,2.5\n2,a,9,30.5,4.75\n3,Mean,9,16.25,3.6\n4,SD,0,20,1.6\n",
        "\ufeffX;Y\r\n1,5;2\r\n\r\n30;4,25\r\n;\r\n",
        "Dots of well A1\n\n y \t x \tarea\n2\t1.5\t9\n4.25\t30\t9",
        'sep=,\n"x","y",\n"1,5","2",\n"30","4,25",\n',
    ],
)
def test_dots_as_people_save_them(tmp_path, text):
    found = unclump.read_annotation(write(tmp_path / "a.csv", text), shape=SHAPE)
    assert found.points.tolist() == [[1.5, 2], [30, 4.25]]


@pytest.mark.parametrize(
    ("text", "messages"),
    [
        (
            "x,y\n1,2\nten,2\n3,\n5,77\n",
            ["row 3: x is 'ten'", "row 4: y is empty", "row 5.*outside"],
        ),
        ("1,2\n3,4\n", ["needs a header"]),
        ("x,y\n1,5,2,5\n", ["row 2: has more cells"]),
        ("x;y\n1,234;5\n", ["thousands"]),
        ("x,y,class\n1,2,a\n3,4,\n", ["row 3: class is empty"]),
        ("x,y\nnan,2\n", ["not a number"]),
    ],
)
def test_bad_dots_are_listed_by_row(tmp_path, text, messages):
    for message in messages:
        with pytest.raises(InputError, match=message):
            unclump.read_annotation(write(tmp_path / "a.csv", text), shape=SHAPE)


def test_a_mask_folder_keeps_overlaps_and_classes(tmp_path):
    objects = objects_of(MASKS, classes=["a", "a", "b"])
    write_mask_folder(tmp_path, objects)
    write(tmp_path / "a" / "._1.png", "left by a Mac")
    assert_same_objects(unclump.read_annotation(tmp_path), objects)


@pytest.mark.parametrize("values", [(3, 70000), (255, 255), ((255, 0, 0), (0, 255, 0))])
def test_label_images_of_numbers_black_and_white_or_colours(tmp_path, values):
    labels = sum(np.multiply.outer(m, v) for m, v in zip(MASKS[::2], values, strict=True))
    Image.fromarray(labels.astype(np.int32 if labels.max() > 255 else np.uint8)).save(
        tmp_path / "a.tif"
    )
    assert_same_objects(unclump.read_annotation(tmp_path / "a.tif"), objects_of(MASKS[::2]))


@pytest.mark.parametrize(
    ("mask", "message"),
    [(~MASKS[0], "inverting"), (MASKS[0][:, :50], "50×40"), (MASKS[0] & False, "empty")],
)
def test_a_wrong_mask_is_refused(tmp_path, mask, message):
    Image.fromarray(mask).save(tmp_path / "1.png")
    with pytest.raises(InputError, match=message):
        unclump.read_annotation(tmp_path, shape=SHAPE)


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_coco_masks_are_those_of_pycocotools(tmp_path):
    rng = np.random.default_rng(0)
    masks = [*MASKS, np.ones(SHAPE, bool), *(rng.random(SHAPE) < p for p in (0.001, 0.5, 0.999))]
    write_coco(tmp_path / "a.json", [("a.png", objects_of(masks))], ["object"])
    coco = COCO(tmp_path / "a.json")
    entries = json.loads((tmp_path / "a.json").read_text())["annotations"]
    for entry, mask in zip(entries, masks, strict=True):
        reference = coco_masks.encode(np.asfortranarray(mask))
        assert entry["segmentation"]["counts"] == reference["counts"].decode()
        assert entry["bbox"] == coco_masks.toBbox(reference).tolist()
        np.testing.assert_array_equal(coco.annToMask(entry), mask)


def test_objects_survive_an_archive(tmp_path):
    objects = objects_of(MASKS, classes=["a", "größe", "b"], scores=[0.1, 0.2, 0.3])
    write_records(tmp_path / "a.zip", [pack_objects(objects), pack_objects(objects[[]])])
    full, empty = map(unpack_objects, read_records(tmp_path / "a.zip"))
    assert_same_objects(full, objects)
    assert len(empty) == 0
