import json
import re
from dataclasses import replace

import numpy as np
import pytest
from click.testing import CliRunner

from heagg.cli import main
from heagg.codes import Model, arrange, fit_rule, forecast
from heagg.codes.calibration.fitting import calibrate_for_site
from heagg.codes.network import unit
from heagg.errors import InputError
from tests.codes.groups import accepted, labelled, members_of, shifted
from tests.conftest import ROOT


def calibrate(tmp_path, people, *options):
    people.save(tmp_path / "site.npz")
    arguments = ["calibrate", tmp_path / "site.npz", "-o", tmp_path / "site.heagg", *options]
    return CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)


def test_the_command_keeps_the_network_and_reports_error_rates(model, people, tmp_path):
    site = labelled(people[:40])
    report = json.loads(calibrate(tmp_path, site, "--json", "--photos", 3).stdout)
    calibrated = Model.load(report["output"])
    assert calibrated.network_hash == model.network_hash
    assert calibrated.calibration != model.calibration
    assert report["by_group"][0]["tar"]["value"] > 0.95
    assert "10 members, 1 photo each" in calibrate(tmp_path, site, "--overwrite").stdout


def test_the_page_s_example_runs_on_the_least_data_that_it_asks_for(people, tmp_path, monkeypatch):
    page = (ROOT / "docs/model.md").read_text()
    _, *options = re.search(r"^heagg calibrate ([^#\n]*)", page, re.MULTILINE)[1].split()
    monkeypatch.chdir(tmp_path)
    result = calibrate(tmp_path, labelled(people[:20, :2]), *options)
    assert (result.exit_code, "10 members" in result.stdout) == (0, True)


def test_a_report_that_the_data_cannot_give_says_what_to_change(people, tmp_path):
    site = labelled(people[:20, :3])
    assert "pass --photos 2" in calibrate(tmp_path, site, "--photos", 3).stderr
    assert "at most 19" in calibrate(tmp_path, site, "--photos", 2, "--group-size", 20).stderr
    assert calibrate(tmp_path, site, "--photos", 2, "--group-size", 19).exit_code == 0


def test_too_few_people_leave_no_file(people, tmp_path):
    result = calibrate(tmp_path, labelled(people[:19]))
    assert (result.exit_code, "needs 20 people" in result.stderr) == (2, True)
    assert not (tmp_path / "site.heagg").exists()


def test_descriptors_of_another_network_are_refused(model, people):
    with pytest.raises(InputError, match="another network"):
        calibrate_for_site(model, replace(labelled(people[:40]), descriptor_sha256="0" * 64))


def test_the_test_part_is_not_fitted_to(model, people):
    site = labelled(people[:60])
    marked = replace(site, test=np.arange(len(site)) >= 120)
    assert (
        calibrate_for_site(model, marked).data
        == calibrate_for_site(model, labelled(people[:30])).data
    )


def test_it_closes_a_lone_member_s_door_on_a_camera_worse_than_assumed(model, people):
    site = shifted(people, 0.35)
    probes = model.probes(site[200:700, 0])

    def rate(model):
        return np.mean([accepted(model, [one], probes, 0.01) for one in members_of(site[:30])])

    assert rate(calibrate_for_site(model, labelled(site[100:200]))) < 0.02 < rate(model)


def test_it_never_lowers_a_threshold_and_warns_at_a_blurry_site(model, people):
    def expected(model):
        layout = arrange(model, members_of(people[:1]), 4)
        rule = fit_rule(model, layout, 0.001)
        return rule.thresholds[0], forecast(model, layout, rule).rejection_rate

    blurry = unit(people[:100] + np.random.default_rng(0).normal(0, 0.09, people[:100].shape))
    good, poor = (expected(calibrate_for_site(model, labelled(x))) for x in (people[:100], blurry))
    assert expected(model)[0] <= good[0] < 1.1 * expected(model)[0]
    assert good[1] < 0.05 < 0.1 < poor[1]
