"""The examples of the pages on training, run in their order, as a new user would type them."""

import importlib
import json
import os
import re
import shlex
import shutil
import subprocess
import sys
import tarfile
from contextlib import ExitStack
from pathlib import Path

import msgspec
import numpy as np
import pytest
from click.testing import CliRunner

from heagg import Admin, Model
from heagg.cli import main
from heagg.codes.population import DEFAULT_PATH
from heagg.faces import DescriptorSet
from heagg.faces.networks.generator import Generator
from heagg.federated.tasks.people import generated
from heagg.training.experiments import Study, markdown
from tests.docs.pages import blocks, text
from tests.training.spectrum import write_pairs

BRIEFLY = "--rounds 1 --set steps=1"
ON_THIS_MACHINE = "--local-addr 127.0.0.1 --rdzv-backend c10d --rdzv-endpoint 127.0.0.1:0"

# What is added to a line that starts so. The last value of an option counts.
SHORTENED = {
    "heagg train people.npz -o site": "--steps 1 --batch 32",
    "heagg train people.npz -o model": "--steps 1 --head sum --bits 64",
    "heagg train people.npz --head": "--steps 4",
    # tests/training/test_paper_preset.py trains the backbone, which is most of a minute's work.
    "heagg train photos/ --preset paper -o": "--no-backbone --steps 1",
    "heagg train photos/ --preset paper --backbone": "--steps 1 --pretrain-steps 1 --bits 64",
    "heagg synthesis train": "--steps 8 --batch 2 --identity 0.1",
    "heagg synthesis evaluate": "--json",
    "heagg federate simulate north/": f"{BRIEFLY} --set batch=1",
    "heagg enroll": "--descriptors sface",
    "heagg audit": "--only gallery",
    "torchrun": "--no-backbone --steps 4 --device cpu -o shared.heagg --json",
    "tensorboard": "--inspect",
    "python -m heagg.training.recipe cameras": "--count 10",
    "python -m heagg.training.recipe fit": "--steps 1",
    "heagg experiments": "--steps 1 --bits 32 --json",
    "heagg federate simulate people/ --sites": BRIEFLY,
    "heagg federate simulate people/ --task fedface": f"{BRIEFLY} --sites 4",
    "heagg federate simulate people/ --task splitnn": f"{BRIEFLY} --set batch=16 --set bits=64",
    "heagg federate init kits": f"{BRIEFLY} --set guard=false",
    "heagg federate coordinator": "--host 127.0.0.1 --port 0",
    "python -m bench.": "--help",  # they take minutes, on sets that are for research only
}
NOT_RUN = (
    "pytest -m gpu",  # needs a GPU
    "pytest bench/test_training.py",  # needs a GPU
    "pytest bench/test_federated.py",  # a benchmark
    "sites=",  # names the sets for bench.federated
)


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", [entry for entry in sys.path if entry])
    yield
    sys.modules.pop("mine", None)


def folder_of(people, name):
    """Descriptor files stand for the photos."""
    for face, person, photo in zip(people.descriptors, people.person, people.photo, strict=True):
        Path(name, person).mkdir(parents=True, exist_ok=True)
        np.save(Path(name, person, photo), face)


def lines(page):
    """The words of each line that can run here."""
    for line in "".join(blocks(page, "sh")).splitlines():
        if not line.startswith(NOT_RUN):
            added = [more for start, more in SHORTENED.items() if line.startswith(start)]
            yield shlex.split(line, comments=True) + shlex.split(" ".join(added))


def start(module, *words):
    return subprocess.Popen(
        [sys.executable, "-m", module, *words],
        env=os.environ | {"OMP_NUM_THREADS": "1"},
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        encoding="utf-8",
    )


def finish(process):
    output, errors = process.communicate()
    assert process.returncode == 0, errors
    return output + errors


def run(words):
    match words:
        case ["heagg", *rest]:
            command = main
        case ["python", "-m", module, *rest]:
            found = importlib.import_module(module)
            is_package = hasattr(found, "__path__") and not hasattr(found, "main")
            command = (importlib.import_module(f"{module}.__main__") if is_package else found).main
        case ["tensorboard", *rest]:
            return finish(start("tensorboard.main", *rest))
        case ["torchrun", "--nproc-per-node", _, *rest]:
            two = f"--nproc-per-node 2 {ON_THIS_MACHINE}".split()
            return finish(start("torch.distributed.run", *two, *rest))
        case _:
            pytest.fail(f"no test runs {words}")
    result = CliRunner().invoke(command, rest, catch_exceptions=False)
    assert result.exit_code == 0, (words, result.output)
    return result.stdout


def test_training(faces):
    page = "docs/training.md"
    folder_of(generated(60, 2), "people")
    folder_of(generated(5, 1, seed=1), "staff")
    head, program = blocks(page, "python")
    Path("mine.py").write_text(head, "utf-8")
    shutil.copytree(faces / "members", "photos")
    _, _, figures, enrolled, curves, _, _, together = map(run, lines(page))

    assert float(re.search(r"AUC +([\d.]+)", figures)[1]) > 0.95
    assert enrolled.startswith("lab: 5 added")
    assert "validation_loss" in curves
    bits = [Model.load(f"{name}.heagg").bits for name in ("site", "trunk", "mine")]
    assert bits == [Model.default().bits, 64, 1024]
    assert Model.load("trunk.heagg").descriptor.size == 64
    assert together.count("step 4 of 4") == 1
    report = json.loads(together.splitlines()[0])
    assert report["network"] == Model.load("shared.heagg").network_hash.hex()

    exec(program, names := {})
    assert names["history"][-1].loss < names["history"][1].loss


def test_the_evaluation_protocol():
    folder_of(generated(60, 2), "photos")
    *_, table = map(run, lines("protocols/evaluation.md"))
    assert re.search(r"AUC +(.+?\))", table)[1] in Path("report.html").read_text("utf-8")


def test_the_descriptor_set(faces):
    page, people = "protocols/descriptor-set.md", generated(3, 2)
    shutil.copytree(faces / "members" / "Al_Gore", "photos/Al_Gore")
    (embedded,) = map(run, lines(page))
    assert embedded.startswith("Wrote 3 descriptors of 1 name")

    (program,) = blocks(page, "python")
    exec(program, {"numpy": np, "descriptors": people.descriptors, "labels": [0, 0, 1, 1, 2, 2]})
    assert DescriptorSet.load("people.npz").person.tolist() == people.person.tolist()


def test_the_model_card(faces, lfw):
    page = "docs/model.md"
    folder_of(generated(20, 2), "site-photos")
    shutil.copytree(faces / "members", "lfw")
    rows = np.isin(lfw["photo"], [path.stem for path in Path("lfw").rglob("*.jpg")])
    np.savez("lfw.npz", **{name: lfw[name][rows] for name in ("descriptors", "person", "photo")})
    generated(2, 30).save("ages.npz")
    Path("src/heagg/codes").mkdir(parents=True)
    Admin.open().enroll("lab", {"ada": generated(1, 1, seed=1).descriptors[0]}, descriptors="sface")
    calibrated, migrated, *_ = map(run, lines(page))

    assert "10 members, 1 photo each" in calibrated
    assert migrated.startswith("lab")
    assert Model.load("calibrated.heagg").calibration != Model.default().calibration
    assert Model.load("src/heagg/codes/default.heagg").bits == Model.default().bits
    assert Path("src/heagg/codes", DEFAULT_PATH.name).is_file()
    assert len(np.load("src/heagg/codes/calibration/cohort.npz")["means"]) >= 2


def save_some_of(lfw):
    _, first, count = np.unique(lfw["person"], return_index=True, return_counts=True)
    rows = (first[count > 1][:160, None] + [0, 1]).ravel()
    np.savez("lfw.npz", **{name: column[rows] for name, column in lfw.items()})


def test_reproducing_the_paper(faces, lfw):
    embed, _, own_head, train, audit = lines("docs/guides/reproducing-the-paper.md")
    Path("downloads").mkdir()
    with tarfile.open("downloads/lfw.tgz", "w:gz") as archive:
        archive.add(faces / "members" / "Al_Gore", "lfw/Al_Gore")
    assert run(embed).startswith("Wrote 3 descriptors of 1 name")

    save_some_of(lfw)
    folder_of(generated(20, 2), "photos")
    programs = blocks("docs/training.md", "python")[0], blocks("docs/audit.md", "python")[0]
    Path("mine.py").write_text("\n".join(programs), "utf-8")
    own, aggnet = json.loads(run(own_head))["rows"]
    assert (own["name"], aggnet["name"]) == ("mine:Product", "AggNet-WMW")
    assert own["figures"] != aggnet["figures"]
    assert run(train).startswith("Wrote paper.heagg: 1,024 bits")
    run(audit)
    assert "Signs" in Path("mine.html").read_text("utf-8")


def test_synthesis(faces):
    photos = sorted((faces / "strangers").iterdir())
    parts = {"training": photos[:4], "test": photos[4:10], "calibration": photos[10:114]}
    for name, some in (parts | {"north": photos[:2], "south": photos[2:4]}).items():
        write_pairs(Path(name), some)
    next(Path("test").glob("source/*/*")).write_bytes(b"")
    Admin.open().enroll("lab", {"Al": sorted((faces / "members" / "Al_Gore").iterdir())})
    _, figures, used, *_ = map(run, lines("docs/synthesis.md"))

    raw, made = json.loads(figures).values()
    assert made["PSNR"]["value"] > raw["PSNR"]["value"] + 1
    assert raw["Rank-1"]["value"] == 5 / 6  # the unusable photo is a miss
    assert "Its thresholds are" in used
    grey = np.full((112, 112, 3), 64, np.uint8)
    assert (Generator.load(Path("shared.onnx"))(grey) != grey).any()
    seen = CliRunner().invoke(main, ["synthesis", "use", "generator.onnx", "training"])
    assert "was trained on 4 of its people" in seen.stderr


def test_the_experiments(lfw):
    save_some_of(lfw)
    generated(160, 2).save("celeba.npz")
    (study,) = map(json.loads, map(run, lines("docs/experiments.md")))

    rows = {(row["name"], row["bits"], row["members_per_code"]): row for row in study["rows"]}
    auc = [rows["AggNet-WMW", 32, n]["figures"][0]["auc"] for n in (2, 4, 8, 16)]
    assert auc[0]["value"] > auc[1]["value"] > auc[3]["value"]
    assert all(estimate["low"] < estimate["value"] < estimate["high"] for estimate in auc)

    table = markdown(msgspec.convert(study, Study))
    assert f"| AggNet-WMW | 32 | 2 | {auc[0]['value']:.4f}".replace("0.", ".") in table
    heads = re.compile(r"^\| ([^|]+) \| [\d,]+ \| (\d+) \|", re.MULTILINE)
    shown = heads.findall(text("docs/experiments.md"))
    assert heads.findall(table) == 2 * shown  # the command prints a table for each set


def across_machines(coordinator, north):
    """The page shows one of the three sites."""
    with ExitStack() as stack:

        def party(words):
            process = stack.enter_context(start(*words))
            stack.callback(process.kill)
            return process

        hub = party(coordinator)
        notice = next(line for line in hub.stderr if "listening on" in line)
        line = shlex.join([*north, "--coordinator", notice.split()[-1], "--patience", "300"])
        sites = [party(shlex.split(line.replace("north", n))) for n in ("north", "south", "east")]
        return [finish(process) for process in (*sites, hub)]


def test_training_across_sites():
    page = "docs/federated.md"
    folder_of(generated(100, 2), "people")
    folder_of(generated(5, 1, seed=1), "staff")
    (task,) = blocks(page, "python")
    Path("mine.py").write_text(task, "utf-8")
    rows = np.random.default_rng(0).normal(size=(7, 128))
    np.save("north.npy", rows[:2])
    np.save("south.npy", rows[2:])
    simulate, enroll, init, coordinator, site, *others = lines(page)

    assert run(simulate).startswith("Wrote site.heagg")
    assert run(enroll).startswith("lab: 5 added")

    run(init)
    assert "north took part in 2" in across_machines(coordinator, site)[-1]
    assert Model.load("north.heagg").network_hash == Model.load("east.heagg").network_hash

    private, nbafl, fedface, *_ = [run(words) for words in others]
    assert re.search(r"ε = (8|7\.99) at δ = 1e-05", private)
    assert "nominal ε is 200" in nbafl
    assert "ε = " in fedface
    assert not Model.load("fedface.heagg").network.holds_templates
    assert Model.load("split.heagg").bits == 64
    np.testing.assert_allclose(np.fromfile("mean.f32", "f4"), rows.mean(axis=0), atol=1e-6)
