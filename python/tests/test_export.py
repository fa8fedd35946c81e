"""`export_torch`. These need PyTorch, torchvision, timm and transformers, and download nothing."""

import importlib.util
import json
import warnings
from pathlib import Path

import numpy as np
import pytest

import icbench

torch = pytest.importorskip("torch")
onnx = pytest.importorskip("onnx")
timm = pytest.importorskip("timm")
torchvision = pytest.importorskip("torchvision")
transformers = pytest.importorskip("transformers")
Image = pytest.importorskip("PIL.Image")
T = pytest.importorskip("torchvision.transforms")
nn = torch.nn

PHOTOGRAPHS = Path(__file__).parents[2] / "datasets/photographs"
NORMALIZE = [T.ToTensor(), T.Normalize((0.3, 0.4, 0.6), (0.2, 0.3, 0.25))]
BICUBIC = T.InterpolationMode.BICUBIC


def network(classes=7, channels=3, size=(32, 32)):
    """Every pixel has a weight of its own, so that a crop that is one pixel off changes the scores."""
    torch.manual_seed(0)
    layers = [nn.Conv2d(channels, 4, 1), nn.BatchNorm2d(4), nn.ReLU(), nn.Dropout(), nn.Flatten()]
    return nn.Sequential(*layers, nn.Linear(4 * size[0] * size[1], classes))


def stated(path="model.onnx"):
    return json.loads({entry.key: entry.value for entry in onnx.load(path).metadata_props}["icbench"])


def assert_scores_as(forward, transform, tolerance=1e-4):
    """With no flag. The photographs are saved as PNG, since JPEG decoders differ."""
    Path("images").mkdir()
    for photograph in PHOTOGRAPHS.glob("*.jpg"):
        Image.open(photograph).convert("RGB").save(f"images/{photograph.stem}.png")
    result = icbench.run(model="model.onnx", dataset="images", batch_size=4, tuning="none", duration=0)
    assert len(result["predictions"]) == 6
    for prediction in result["predictions"]:
        with torch.no_grad():
            expected = forward(transform(Image.open(f"images/{prediction['image']}"))[None])[0].numpy()
        for entry in prediction["top5"]:
            assert entry["score"] == pytest.approx(expected[entry["class"]], abs=tolerance * float(abs(expected).max()))


@pytest.mark.parametrize(
    ("steps", "channels"),
    [
        ([T.Resize(39, BICUBIC), T.CenterCrop(32), *NORMALIZE], 3),
        ([T.Resize((39, 39)), T.CenterCrop(32), *NORMALIZE, lambda image: image.flip(0)], 3),
        ([T.Resize((32, 32)), T.Grayscale(), T.ToTensor(), T.Normalize(0.13, 0.31)], 1),
        ([T.Resize((32, 32)), T.Grayscale(3), *NORMALIZE], 3),
    ],
)
def test_a_transform_is_stored_whatever_it_is_made_of(steps, channels):
    model = network(channels=channels)
    icbench.export_torch(model, "model.onnx", transform=T.Compose(steps))
    assert_scores_as(model.eval(), T.Compose(steps))


@pytest.mark.parametrize(
    ("resize", "size", "resolution"),
    [
        (64, (40, 56), [56, 56]),
        (41, (36, 24), [36, 36]),
        ((48, 64), (40, 57), [48, 64]),
        ((30, 61), (24, 48), [24, 48]),
    ],
)
def test_an_oblong_crop_is_exact_and_a_larger_input_is_told(resize, size, resolution):
    model = network(size=size).eval()
    transform = T.Compose([T.Resize(resize), T.CenterCrop(size), *NORMALIZE])
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", icbench.BenchmarkWarning)
        icbench.export_torch(model, "model.onnx", transform=transform, resolution=size)
    assert stated()["resolution"] == resolution
    assert any("itself crops" in str(warning.message) for warning in caught) == (resolution != list(size))
    assert_scores_as(model, transform)


def test_a_given_crop_replaces_a_resize_that_is_refused_and_grey_stays_grey():
    model = network().eval()
    colours = [T.Grayscale(3), *NORMALIZE]
    transform = T.Compose([T.CenterCrop(32), *colours])
    icbench.export_torch(model, "model.onnx", transform=transform, crop=1, channels=3)
    assert_scores_as(model, T.Compose([T.Resize(32), T.CenterCrop(32), *colours]))


def test_a_transform_that_does_not_resize_is_not_asked_for_again():
    transform = T.Compose([T.ToTensor(), T.Normalize(0.13, 0.31)])
    with pytest.warns(icbench.BenchmarkWarning, match="add your resize to the transform, or pass crop=") as caught:
        icbench.export_torch(network(channels=1), "model.onnx", transform=transform, resolution=32, channels=1)
    assert [warning.filename for warning in caught if warning.category is icbench.BenchmarkWarning] == [__file__]


@pytest.mark.parametrize(
    ("steps", "message"),
    [
        ([T.RandomResizedCrop(32)], "is random"),
        ([T.CenterCrop(32)], "not those of one antialiased resize"),
        ([T.Resize(32)], "depends on the image"),
        ([T.Resize(48), T.CenterCrop((40, 56))], "pads some images"),
        ([T.Resize(64), T.CenterCrop((40, 55))], "multiple of 4"),
        ([T.Resize((32, 32)), T.functional.invert], "into the model's forward"),
    ],
)
def test_a_refused_transform_is_told_its_own_obstacle(steps, message):
    with pytest.raises(icbench.UsageError, match=message):
        icbench.export_torch(network(), "model.onnx", transform=T.Compose([*steps, T.ToTensor()]))


@pytest.mark.parametrize("crop_mode", ["center", "squash"])
def test_a_timm_model_brings_its_preprocessing_and_names(crop_mode):
    own = {"mean": (0.1, 0.2, 0.3), "std": (0.5, 0.4, 0.3), "crop_pct": 0.8, "crop_mode": crop_mode}
    model = timm.create_model("test_vit", img_size=48, depth=1, pretrained_cfg_overlay=own).eval()
    icbench.export_torch(model, "model.onnx")
    assert stated()["class_names"][0] == "n01440764 tench, Tinca tinca"
    config = timm.data.resolve_model_data_config(model) | {"input_size": (3, 48, 48)}
    assert_scores_as(model, timm.data.create_transform(**config))


def test_a_transformers_model_brings_its_saved_processor_and_names():
    sizes = {"hidden_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2, "intermediate_size": 16}
    config = transformers.DeiTConfig(image_size=32, patch_size=8, id2label={0: "ant", 1: "bee"}, **sizes)
    transformers.DeiTForImageClassificationWithTeacher(config).save_pretrained("saved")
    processor = transformers.DeiTImageProcessor(size={"height": 40, "width": 40}, crop_size=32)
    processor.save_pretrained("saved")
    model = transformers.AutoModelForImageClassification.from_pretrained("saved")
    icbench.export_torch(model, "model.onnx")
    assert stated()["class_names"] == ["ant", "bee"]
    assert stated()["geometry"] == {"recipe": "torchvision(squash 0.8, bicubic)"}
    # PyTorch's resizing rounds otherwise than Pillow's.
    assert_scores_as(lambda x: model(x).logits, lambda x: processor(x, return_tensors="pt").pixel_values[0], 1e-2)


def test_torchvision_s_weights_bring_their_transform_and_names():
    weights = torchvision.models.ResNet50_Weights.IMAGENET1K_V2
    model = nn.Sequential(nn.Conv2d(3, 2, 56, 56), nn.Flatten(), nn.Linear(32, 1000))
    icbench.export_torch(model, "model.onnx", transform=weights)
    assert stated()["class_names"] == weights.meta["categories"]
    assert_scores_as(model, weights.transforms())


def test_the_model_and_the_generator_are_left_as_they_were():
    model = network().half()
    model[3].eval()
    model[0].kept = model[0].weight * 2
    state = {name: tensor.clone() for name, tensor in model.state_dict().items()}
    generator = torch.get_rng_state()
    names = {name: index for index, name in reversed(list(enumerate("abcdefg")))}
    with pytest.warns(icbench.BenchmarkWarning, match="states no mean and deviation or crop"):
        icbench.export_torch(nn.DataParallel(model), "new/model.onnx", resolution=32, class_names=names)
    assert [module.training for module in model] == [True, True, True, False, True, True]
    assert all(parameter.requires_grad for parameter in model.parameters())
    torch.testing.assert_close(dict(model.state_dict()), state, rtol=0, atol=0)
    assert torch.equal(generator, torch.get_rng_state())
    assert stated("new/model.onnx")["class_names"] == list("abcdefg")
    assert list(Path("new").iterdir()) == [Path("new/model.onnx")]
    assert b"site-packages" not in Path("new/model.onnx").read_bytes()


@pytest.mark.parametrize("classes", [1, 2, 1001])
def test_any_number_of_scores_is_checked_whatever_the_user_s_variables(classes, monkeypatch):
    monkeypatch.setenv("ICBENCH_NORMALIZE", "caffe")
    icbench.export_torch(network(classes), "model.onnx", resolution=32, mean=0.5, std=np.array([0.1, 0.2, 0.3]))
    assert stated()["normalization"]["mean"] == [127.5] * 3


def test_a_compiled_model_is_exported_as_its_source():
    model = network().eval()
    icbench.export_torch(torch.compile(model), "model.onnx", resolution=32, mean=0, crop_mode="squash")
    assert_scores_as(model, T.Compose([T.Resize((32, 32)), T.ToTensor()]))


class Odd(nn.Module):
    def __init__(self, function):
        super().__init__()
        self.layers = network()
        self.function = function

    def forward(self, images):
        return self.function(self.layers(images))


def test_a_model_that_only_onnx_runtime_can_run_is_checked_there():
    if not importlib.util.find_spec("onnxruntime"):
        pytest.skip("needs onnxruntime")
    with pytest.warns(icbench.BenchmarkWarning, match='(?s)backend="onnxruntime": model.onnx: .*Atan'):
        icbench.export_torch(Odd(torch.atan), "model.onnx", resolution=32, mean=0, crop=1)
    assert stated()["resolution"] == [32, 32]


@pytest.mark.parametrize(
    ("model", "keywords", "message"),
    [
        (Odd(lambda x: x + 1 if torch.compiler.is_exporting() else x), {}, "differ from PyTorch's"),
        (Odd(lambda x: x if x.sum() > 0 else -x), {}, "cannot write the model"),
        (Odd(lambda x: x - x.mean(0)), {}, "differ from PyTorch's|batch"),
        (Odd(lambda x: x.argmax(1)), {}, "no classifier"),
        (Odd(lambda x: x / 0), {}, "finite"),
        (network().state_dict(), {}, "not a torch.nn.Module"),
        (network(), {"resolution": 48}, "resolution="),
        (network(), {"class_names": ["a", "b"]}, "2 names for 7 classes"),
        (network(), {"mean": (124, 117, 104)}, "units of 0 to 1"),
        (network(), {"crop_mode": "border"}, "no crop_mode 'border'"),
        (network(), {"transform": T.Compose([T.CenterCrop(32), T.ToTensor()])}, "validate with"),
    ],
)
def test_a_failure_says_why_and_leaves_the_earlier_file(model, keywords, message):
    Path("out").mkdir()
    Path("out/model.onnx").write_text("earlier")
    with pytest.raises(icbench.Error, match=message):
        icbench.export_torch(model, "out/model.onnx", **{"resolution": 32} | keywords)
    assert [file.read_text() for file in Path("out").iterdir()] == ["earlier"]
