import pytest

from tests.data.samples import CLEAN, assert_clean, read, refusal, same


def write_text(directory, text, encoding="cp1252"):
    (path := directory / "t.csv").write_text(text, encoding)
    return path


@pytest.mark.parametrize("encoding", ["cp1252", "latin-1", "WLATIN1"])
def test_non_ascii_text_requires_declared_legacy_encoding(tmp_path, encoding):
    path = write_text(tmp_path, CLEAN)
    message = refusal(path, strata="site")
    assert "row 3 (subject '1'), column site" in message and "`encoding`" in message
    assert_clean(read(path, strata="site", data={"encoding": encoding}))


def test_filter_does_not_miss_a_wrongly_decoded_value(tmp_path):
    path = write_text(tmp_path, "id,day,arm,site,y\n1,1,None,Tromsø,1\n2,2,None,Oslo,2\n", "cp850")
    condition = {"none_of": "Tromsø", "may_be_absent": "Tromsø"}
    endpoint = {"type": "continuous", "column": "y", "where": {"site": condition}}
    assert "is ambiguous" in refusal(path, endpoint=endpoint)
    outcome = read(path, endpoint=endpoint, data={"encoding": "cp850"}).outcomes["y"]
    assert outcome.known.tolist() == [False, True]


def test_protocol_value_confirms_the_guessed_encoding(tmp_path):
    populations = {"swiss": {"where": {"site": "Zürich"}, "defined": "at-baseline"}}
    trial = read(write_text(tmp_path, CLEAN), strata="site", populations=populations)
    assert_clean(trial)
    assert trial.populations["swiss"].tolist() == [False, True, False, False, False]


def test_unread_cells_and_grouped_numbers_need_no_encoding(tmp_path):
    text = "id;day;arm;site;y;note\n1;1;None;Oslo;1\xa0234,5;café\n2;;;Malmö;;\n"
    trial = read(write_text(tmp_path, text), strata="site", data={"where": {"day": "1"}})
    same(trial.outcomes["y"].values, [1234.5])


@pytest.mark.parametrize("separator", ["\t", "|"])
def test_point_may_group_thousands_unless_comma_separated(tmp_path, separator):
    text = "id,day,arm,y\n1,1,None,1.677\n2,2,None,950\n"
    same(read(write_text(tmp_path, text)).outcomes["y"].values, [1.677, 950])
    path = write_text(tmp_path, text.replace(",", separator))
    assert "thousands separator" in refusal(path)
    same(read(path, data={"decimal": ","}).outcomes["y"].values, [1677, 950])
    path = write_text(tmp_path, text.replace(",", separator).replace("950", "0.95"))
    same(read(path).outcomes["y"].values, [1.677, 0.95])
