import io

import numpy as np
import openpyxl
import pandas as pd
import pytest

import graphwalks as gw
from graphwalks.io.tables import read_table
from tests.io.helpers import (
    get_arc_weights,
    get_error_message,
    get_notes,
    make_named_file,
    read_graph,
)

P = [[0.5, 0.25, 0.25], [0.1, 0.9, 0], [0, 0.4, 0.6]]
ABC, NUMBERS = ("A", "B", "C"), (0, 1, 2)


def format_with_savetxt(array, **options):
    file = io.StringIO()
    np.savetxt(file, array, **options)
    return file.getvalue()


def build_workbook(**sheets):
    workbook_object = openpyxl.Workbook()
    workbook_object.remove(workbook_object.active)
    for title, rows in sheets.items():
        sheet = workbook_object.create_sheet(title)
        for row in rows:
            sheet.append(row)
    file = io.BytesIO()
    workbook_object.save(file)
    return file.getvalue()


@pytest.mark.parametrize(
    ("text", "states"),
    [
        (format_with_savetxt(P), NUMBERS),
        (str(P), NUMBERS),
        (str(np.array(P)), NUMBERS),
        (format_with_savetxt(P, delimiter=",", header="a chain"), NUMBERS),
        (pd.DataFrame(P).to_csv(), NUMBERS),
        (pd.DataFrame(P).to_csv(index=False), NUMBERS),
        (pd.DataFrame(P).to_csv(header=False), NUMBERS),
        (pd.DataFrame(P, ABC, ABC).to_csv(), ABC),
        (pd.DataFrame(P, ABC, ABC).to_csv(index=False), ABC),
        (pd.DataFrame(P, ABC, ABC).to_csv(header=False), ABC),
        (pd.DataFrame(P, ABC, ABC).to_csv(sep=";", decimal=",", index_label="from/to"), ABC),
        (pd.DataFrame(P, ABC, ABC)[["C", "A", "B"]].to_csv(sep="\t"), ABC),
        (pd.DataFrame(P, ABC, ABC).to_string(), ABC),
        (pd.DataFrame(P, columns=["st1", "st2", "st3"]).to_csv(index=False), ("st1", "st2", "st3")),
        ('"","V1","V2","V3"\n"1",0.5,0.25,0.25\n"2",0.1,0.9,0\n"3",0,0.4,0.6\n', (1, 2, 3)),
        ('"1" "2" "3"\n"1" 0.5 0.25 0.25\n"2" 0.1 0.9 0\n"3" 0 0.4 0.6\n', (1, 2, 3)),
        ("from,1,2,3\n1,.5,.25,.25\n2,.1,.9,0\n3,0,.4,.6\n", (1, 2, 3)),
        ("to,A,B,C\nfrom,,,\nA,.5,.25,.25\nB,.1,.9,0\nC,0,.4,.6\n", ABC),
        (",A,B,C\nA,50%,25%,25%\nB,10%,90%,-\nC,,40%,60%\n", ABC),
        (",A,B,C\nA,50,25,25\nB,10,90,\nC,,40,60\n", ABC),
        ("50,25,25\n10,90,0\n0,40,60\n", NUMBERS),
        ("1/2 1/4 1/4\n1/10 9/10 0\n0 2/5 3/5\n", NUMBERS),
        (",a,b,c\nA,2,1,1\nB,1,9,0\nC,0,2,3\n", ABC),
        (",A,B,C\nA,2,1,1\nB,1,9,0\nC,0,2,3\n", ABC),
        (",A,B,C,Total\nA,2,1,1,4\nB,1,9,0,10\nC,0,2,3,5\nTotal,3,12,4,19\n", ABC),
        ("Weather\n\n,To,,\n,A,B,C\nA,.5,.25,.25\nB,.1,.9,0\nC,0,.4,.6\n\nSource: a book\n", ABC),
        ("Now,Next day,,\nstate,A,B,C\nA,.5,.25,.25\nB,.1,.9,0\nC,0,.4,.6\n", ABC),
    ],
)
def test_matrix_dialects_parse_identically(text, states):
    chain = gw.Chain(read_graph(text, "p.csv"))
    assert chain.states == states
    assert chain.matrix.toarray() == pytest.approx(np.array(P), rel=1e-15)


def test_a_generator_is_continuous():
    G = read_graph(",up,down\nup,-1,1\ndown,3,-3\n")
    assert G.graph["continuous"]
    assert get_arc_weights(G) == {("up", "down"): 1, ("down", "up"): 3}
    assert get_arc_weights(read_graph(",a,b\na,0,.5\nb,3,0\n", continuous=True)) == {
        ("a", "b"): 0.5,
        ("b", "a"): 3,
    }


def test_rows_and_columns_align_by_label():
    G = read_graph("x,cart,paid\nhome,0.75,0.25\ncart,0,1\n")
    assert get_arc_weights(G) == {
        ("home", "paid"): 0.25,
        ("home", "cart"): 0.75,
        ("cart", "paid"): 1,
    }
    assert "no row for 'paid'" in get_notes(G)


def test_an_adjacency_matrix_is_an_undirected_graph():
    G = read_graph("0 1 0 0\n1 0 1 0\n0 1 0 1\n0 0 1 0\n")
    assert not G.is_directed()
    assert list(G.edges) == [(0, 1), (1, 2), (2, 3)]


@pytest.mark.parametrize(
    ("text", "fragments", "options", "node_count"),
    [
        (format_with_savetxt(np.transpose(P)), ["transpose=True"], {"transpose": True}, 3),
        (",A,B\nA,.5,.5\nB,.45,.4\n", ["line 3", "0.85", "normalize=True"], {"normalize": True}, 2),
        (",A,B\nA,80,5\nB,10,78\n", ["line 2", "85", "normalize=True"], {"normalize": True}, 2),
        (",A,B\nA,.5,.5\nB,1,0\n\n,A,B\nA,.1,.9\nB,1,0\n", ["lines="], {"lines": (5, 7)}, 2),
        ("A,.5,.5\nB,1,0\n,,\nA,.1,.9\nB,1,0\n", ["line 4", "lines="], {"lines": (1, 2)}, 2),
        ("A,.5,.4,.1\nB,.2,.7,.1\n", ["states="], {"states": ["A", "B", "D"]}, 3),
        ("0 1\n1 0\n", ["format='matrix'"], {"format": "matrix"}, 2),
        ("10,2,3\n4,20,5\n1,2,30\n", ["format='matrix'"], {"format": "matrix"}, 3),
    ],
)
def test_ambiguous_matrix_error_names_resolving_option(text, fragments, options, node_count):
    message = get_error_message(text)
    assert all(fragment in message for fragment in fragments), message
    assert len(read_graph(text, **options)) == node_count


@pytest.mark.parametrize(
    ("text", "fragment"),
    [
        (",A,B\nA,n/a,.5\nB,1,0\n", "line 2: 'n/a' is not a number"),
        (",A,B\nA,.5,.5\nB,1.5,-.5\n", "line 3"),
        (",A,CCC/C\nA,.5,.5\nCCC,1,0\n", "one name"),
        ("B,A,state\n.5,.5,A\n0,1,B\n", "first column"),
    ],
)
def test_malformed_matrix_is_rejected(text, fragment):
    assert fragment in get_error_message(text)


def test_workbook_sheet_selection():
    table = [[None, *ABC], *([name, *row] for name, row in zip(ABC, P, strict=True))]
    offset = [["Weather"], [], *([None, *row] for row in table)]
    G = read_graph(build_workbook(About=[["Notes"]], Data=offset), "p.xlsx")
    assert gw.Chain(G).matrix.toarray().tolist() == P
    two_sheets = build_workbook(First=table, Second=[["from", "to"], [1, 2]])
    assert "sheet='First'" in get_error_message(two_sheets, "p.xlsx")
    assert list(read_graph(two_sheets, "p.xlsx", sheet="Second").edges) == [(1, 2)]
    assert "'First', 'Second'" in get_error_message(two_sheets, "p.xlsx", sheet="Third")


@pytest.mark.parametrize(
    "content",
    [
        "id,time,state\n007,1,NA\n8,2,not rated\n",
        "\ufeffLog of May;;\r\n;;\r\nid;time;state\r\n007;1;NA\r\n;;\r\n8;2; not rated \r\n",
        "Exported,today\n\nid,time,state,\n007,1,NA,\n8,2,not rated,\n",
        'id time state\n007 1 NA\n8 2 "not rated"\n',
        "#id\ttime\tstate\n007\t1\tNA\n8\t2\tnot rated\n",
        build_workbook(
            Log=[["Log"], [], ["id", "time", "state"], ["007", 1, "NA"], [8, 2.0, "not rated"]]
        ),
    ],
    ids=range(6),
)
def test_read_table_returns_strings(content):
    assert read_table(make_named_file(content, "<stdin>")).to_dict("list") == {
        "id": ["007", "8"],
        "time": ["1", "2"],
        "state": ["NA", "not rated"],
    }


def test_read_table_indexes_rows_by_line():
    table = read_table(
        make_named_file('Log\norder,state\n#1001,new\n\n#1002,"a\nb"\n#1003,new\n', "s.csv")
    )
    assert table["order"].to_dict() == {3: "#1001", 5: "#1002", 7: "#1003"}
    assert list(read_table(make_named_file("id,state\n1,a\n\n2,b", "s.csv")).index) == [2, 4]


def test_read_table_with_paths_and_ragged_rows():
    assert read_table(make_named_file("path\na > b\nc\n", "s.txt")).to_dict("list") == {
        "path": ["a > b", "c"]
    }
    ragged = read_table(make_named_file("a,b\nb,c,a\nc\n", "s.csv"), header=False)
    assert ragged.to_numpy().tolist() == [["a", "b", ""], ["b", "c", "a"], ["c", "", ""]]
    with pytest.raises(gw.FileFormatError, match=r"line 3.*header=False"):
        read_table(make_named_file("a,b\nc,d\nb,c,a\n", "s.csv"))
