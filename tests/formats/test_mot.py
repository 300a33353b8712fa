import numpy as np
import pytest

from reid.errors import ReidError
from reid.formats.mot import read_tracks, write_tracks

CLEAN = "1,7,-2.5,20,30,1080.5,0.9,-1,-1,-1\n2,7,12,22,30,80,0.5,-1,-1,-1\n"
LINES = CLEAN.splitlines()
SAVED_AS = {
    "clean": CLEAN,
    "windows": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "old mac": CLEAN.replace("\n", "\r"),
    "spaces": CLEAN.replace(",", "  "),
    "commas and spaces": CLEAN.replace(",", ", "),
    "commas and tabs": CLEAN.replace(",", ",\t"),
    "tabs": CLEAN.replace(",", "\t"),
    "decimal commas": "sep=;\n" + CLEAN.replace(",", ";").replace(".", ","),
    "quoted": "".join('"' + line.replace(",", '","') + '"\n' for line in LINES),
    "quoted decimal commas": '1,7,"-2,5",20,30,"1080,5","0,9"\n2,7,12,22,30,80,"0,5"\n',
    "grouped thousands": CLEAN.replace("1080.5", '"1,080.5"'),
    "german thousands": CLEAN.replace(",", ";").replace(".", ",").replace("1080", "1.080"),
    "french thousands": CLEAN.replace(",", ";").replace(".", ",").replace("1080", "1\u00a0080"),
    "world first": "x,y,frame,id,left,top,width,height,conf\n" + "".join(f"3,4,{line}\n" for line in LINES),
    "numpy": "".join(" ".join(f"{float(cell):.18e}" for cell in line.split(",")) + "\n" for line in LINES),
    "by track": f"{LINES[1]}\n\n,,,,\n{LINES[0]}",
    "header": "# frame,id,bb_left,bb_top,bb_width,bb_height,conf,x,y,z\n" + CLEAN,
    "pandas": ",Frame,Track ID,x,y,w,h,score\n" + "".join(f"{at},{line}\n" for at, line in enumerate(LINES)),
    "corners": "id,frame,score,x1,y1,x2,y2\n7,1,0.9,-2.5,20,27.5,1100.5\n7,2,0.5,12,22,42,102\n",
    "from frame 0": f"0{LINES[0][1:]}\n1{LINES[1][1:]}",
    "ground truth to ignore": CLEAN + "2,8,5,5,200,90,0,3,1\n",
}


def read(tmp_path, text, encoding="utf-8"):
    (tmp_path / "tracks.txt").write_bytes(text.encode(encoding))
    warnings = []
    return read_tracks(tmp_path / "tracks.txt", warnings.append), warnings


@pytest.mark.parametrize("text", SAVED_AS.values(), ids=SAVED_AS)
def test_every_way_of_saving_gives_the_same_tracks(tmp_path, text):
    tracks, warnings = read(tmp_path, text)
    assert (tracks.frames.tolist(), tracks.ids.tolist(), tracks.scores.tolist()) == ([1, 2], [7, 7], [0.9, 0.5])
    assert tracks.boxes.tolist() == [[-2.5, 20, 27.5, 1100.5], [12, 22, 42, 102]]
    assert warnings == []


@pytest.mark.parametrize("ending", ["", ",", ",0", ",-1"])
def test_a_file_without_confidences_keeps_its_boxes(tmp_path, ending):
    tracks, _ = read(tmp_path, f"1,-1,5,5,20,40{ending}\n")
    assert tracks.ids.tolist() == [-1]
    assert np.isnan(tracks.scores).all()


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("3,7,nan,2,30,80", "as left"),
        ("3,7,1,2", "as width"),
        ("3,7,1,2,0,80", "no size"),
        ("3.5,7,1,2,3,4", "whole"),
        ("1e300,7,1,2,3,4", "as frame"),
        ('3,7,"1,234",2,30,80', "thousands"),
    ],
)
def test_a_bad_line_is_reported_and_the_rest_kept(tmp_path, line, cause):
    tracks, (warning,) = read(tmp_path, f"{LINES[0]}\n{line}\n{LINES[1]}")
    assert len(tracks.ids) == 2
    assert "line 2" in warning
    assert cause in warning


@pytest.mark.parametrize(
    ("text", "encoding", "cause"),
    [
        (CLEAN, "utf-16", "UTF-8"),
        ("", "utf-8", "holds no line"),
        ("1,7,0.1,0.2,0.05,0.3,1", "utf-8", "fractions"),
        ("frame,id,cx,cy,w,h\n" + CLEAN, "utf-8", "no column for left, top"),
    ],
)
def test_a_file_that_cannot_be_trusted_is_refused(tmp_path, text, encoding, cause):
    with pytest.raises(ReidError, match=cause):
        read(tmp_path, text, encoding)


@pytest.mark.parametrize("text", [CLEAN, "0,7,1,2,3,4,-1,-1,-1,-1\n5,7,1,2,3,4,-1,-1,-1,-1\n"])
def test_what_is_written_differs_only_in_its_ids(tmp_path, text):
    write_tracks(tmp_path / "out.txt", read(tmp_path, text)[0], [(0, 99), (1, 99)])
    assert (tmp_path / "out.txt").read_text() == text.replace(",7,", ",99,")
