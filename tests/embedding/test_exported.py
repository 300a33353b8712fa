import numpy as np
import onnx
import onnx.parser
import openvino
import pytest
from numpy.testing import assert_allclose
from onnx.reference import ReferenceEvaluator

from reid.embedding.inputs import resized
from reid.embedding.network import network_for
from reid.errors import ReidError
from reid.settings import Settings

MEAN, SPREAD = np.array([0.485, 0.456, 0.406]), np.array([0.229, 0.224, 0.225])


def model(shape="n, 3, 64, 32", before="seen = Identity(x)", after="y = Flatten(pooled)", outputs="y", seed=0):
    """One convolution, with a ReLU and pooling. It sees contrast, and a little of the mean colour."""
    declared = ", ".join(f"float[] {name}" for name in outputs.split())
    parsed = onnx.parser.parse_model(
        f"""<ir_version: 9, opset_import: ["" : 18]> small (float[{shape}] x) => ({declared}) {{
            {before}
            maps = Conv<strides = [16, 16]>(seen, kernel)
            active = Relu(maps)
            pooled = GlobalAveragePool(active)
            {after}
        }}"""
    )
    random = np.random.default_rng(seed)
    kernel = random.normal(0, 1 / 16, (20, 3, 16, 16))
    kernel -= 0.5 * kernel.mean(axis=(2, 3), keepdims=True)
    constants = {"kernel": kernel, "mean": 255 * MEAN[:, None, None], "spread": 255 * SPREAD[:, None, None]}
    parsed.graph.initializer.extend(
        onnx.numpy_helper.from_array(value.astype(np.float32), name) for name, value in constants.items()
    )
    return parsed


def load(folder, proto, **settings):
    onnx.save(proto, folder / "net.onnx")
    return network_for(Settings(network=str(folder / "net.onnx"), **settings))


def expected(crops, size, scale):
    pictures = scale(np.stack([resized(crop, size) for crop in crops]) / 255)
    return ReferenceEvaluator(model()).run(None, {"x": pictures.transpose(0, 3, 1, 2).astype(np.float32)})[0]


def imagenet(pictures):
    return (pictures - MEAN) / SPREAD


@pytest.mark.parametrize(
    ("proto", "settings", "size", "scale"),
    [
        (model(), {}, (64, 32), imagenet),
        (model("16, 3, 64, 32"), {}, (64, 32), imagenet),
        (model("n, 3, h, w"), {}, (256, 128), imagenet),
        (model("n, 3, h, w"), {"network_size": "96 × 48"}, (96, 48), imagenet),
        (model("1, 64, 32, 3", "seen = Transpose<perm = [0, 3, 1, 2]>(x)"), {}, (64, 32), imagenet),
        (model(after="y = Identity(pooled)"), {}, (64, 32), imagenet),
        (model(), {"network_channels": "bgr"}, (64, 32), lambda pictures: imagenet(pictures)[..., ::-1]),
        (model(), {"network_scaling": "unit"}, (64, 32), lambda pictures: pictures),
        (model(), {"network_scaling": "signed"}, (64, 32), lambda pictures: 2 * pictures - 1),
        (model(), {"network_input": "fastreid"}, (64, 32), lambda pictures: 255 * pictures),
        (model(), {"network_input": "intel"}, (64, 32), lambda pictures: 255 * pictures[..., ::-1]),
    ],
)
def test_onnx_gives_what_its_reference_runtime_gives(proto, settings, size, scale, crops, tmp_path):
    assert_allclose(load(tmp_path, proto, **settings).embed(crops), expected(crops, size, scale), rtol=1e-3, atol=1e-3)


def test_openvino_files_take_bgr_from_0_to_255(crops, tmp_path):
    onnx.save(model(before="centred = Sub(x, mean)\nseen = Div(centred, spread)"), tmp_path / "net.onnx")
    openvino.save_model(openvino.Core().read_model(tmp_path / "net.onnx"), tmp_path / "net.xml", compress_to_fp16=False)
    settings = Settings(network=str(tmp_path / "net.xml"))
    wanted = expected(crops, (64, 32), lambda pictures: imagenet(pictures[..., ::-1]))
    assert_allclose(network_for(settings).embed(crops), wanted, atol=1e-3)
    (tmp_path / "net.bin").unlink()
    with pytest.raises(ReidError, match=r"needs its weights, net\.bin"):
        network_for(settings)


def test_the_space_follows_weights_and_input_but_not_names(tmp_path):
    def apart(seed):
        (folder := tmp_path / str(seed)).mkdir()
        onnx.save(model(seed=seed), folder / "net.onnx", save_as_external_data=True, location="net.onnx.data")
        return network_for(Settings(network=str(folder / "net.onnx"))).space

    space = load(tmp_path, model()).space
    renamed = (tmp_path / "net.onnx").rename(tmp_path / "Other Name.ONNX")
    assert network_for(Settings(network=str(renamed), network_input="torchreid", network_size="64x32")).space == space
    others = [load(tmp_path, model(seed=1)).space, load(tmp_path, model(), network_channels="bgr").space]
    assert len({space, *others, apart(2), apart(3)}) == 5


def test_an_assumed_scaling_that_is_clearly_wrong_is_refused(tmp_path):
    """This one responds only faintly to values as small as ImageNet's scaling gives."""
    faint = model(
        before="rate = Constant<value_float = 0.5>()\nangles = Mul(x, rate)\nseen = Cos(angles)",
        after="y = GlobalAveragePool(maps)",
    )
    with pytest.raises(ReidError, match="far better with the scaling none"):
        load(tmp_path, faint)
    assert load(tmp_path, faint, network_scaling="imagenet").width == 20


@pytest.mark.parametrize(
    ("proto", "settings", "message"),
    [
        (model(before="centred = Sub(x, mean)\nseen = Div(centred, spread)"), {}, "nearly the same vector"),
        (model(after="y = Sub(pooled, pooled)"), {}, "zero or not finite"),
        (model(after="negative = Neg(pooled)\ny = Sqrt(negative)"), {}, "zero or not finite"),
        (model(after="y = Identity(active)"), {}, r"must give one vector.*\[1,20,4,2\]"),
        (model(after="y = Flatten(pooled)\nz = Flatten(active)", outputs="y z"), {}, "must give one vector"),
        (model("1, 1, 64, 32", "seen = Concat<axis = 1>(x, x, x)"), {}, "colour pictures"),
        (model(), {"network_size": "256x128"}, "exported for 64×32"),
        (model("n, 3, h, w"), {"network_size": "128x256"}, "HEIGHTxWIDTH"),
        (model(), {"device": "cuda"}, "run on the processor"),
    ],
)
def test_what_cannot_be_a_network_for_people_is_refused(proto, settings, message, tmp_path):
    with pytest.raises(ReidError, match=message):
        load(tmp_path, proto, **settings)


@pytest.mark.parametrize("name", ["net.onnx", "net.xml"])
@pytest.mark.parametrize(
    "content", [b"", b"version https://git-lfs.github.com/spec/v1\n", model().SerializeToString()[:999]], ids=len
)
def test_a_broken_file_is_named(name, content, tmp_path):
    (tmp_path / name).write_bytes(content)
    (tmp_path / "net.bin").touch()
    with pytest.raises(ReidError, match=f"cannot run .*{name}"):
        network_for(Settings(network=str(tmp_path / name)))
