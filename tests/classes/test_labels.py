import pytest

from dsindex.errors import BadFile
from dsindex.formats import labels

NAMES = {"n01": "red fish", "n02": "shark, the big one", "n03": "crème hen"}


@pytest.mark.parametrize(
    "text",
    [
        'n01,red fish\nn02,"shark, the big one"\nn03,crème hen\n',
        '\ufeffn01,red fish\r\n\r\nn02,"shark, the big one"\r\nn03,crème hen\r\n\r\n',
        "n01,red fish\rn02,shark, the big one\rn03,crème hen",
        'My classes\n\nid,name\n"n03","crème hen"\n n01 , red fish \nn02, "shark, the big one"\nn99,gone\n',
        'n01,red fish,,\n,,,\nn02,"shark, the big one",,\nn03,crème hen,,\n',
        'n01,red fish,checked\nn02,"shark, the big one",\nn03,crème\u00a0hen,3\n',
        "sep=;\nid;name\nn01;red fish\nn02;shark, the big one\nn03;crème hen\n",
        "n01\tred fish\nn02\tshark, the big one\nn03\tcrème hen\n",
        "n01 red fish\nn02 shark, the big one\nn03   crème hen\n",
        'n01,old name\n"stray\nn01,red fish\nn02,"shark, the big one"\nn03,crème hen\n',
    ],
)
def test_labels_read_the_same_however_they_were_saved(text):
    assert labels.parse(text.encode(), NAMES) == NAMES


def test_folder_names_may_hold_spaces_and_accents_in_either_form():
    ids = ["my", "my cat", "cre\u0300me"]
    assert labels.parse("my cat,Tom\nmy,Mine\ncr\u00e8me,Cream".encode(), ids) == dict(
        zip(ids, ["Mine", "Tom", "Cream"], strict=True)
    )


def test_another_encoding_is_refused_with_its_line():
    with pytest.raises(BadFile, match="line 2 is not UTF-8"):
        labels.parse("n01,fish\nn03,crème".encode("cp1252"), NAMES)
