import pickle
from itertools import product

import numpy as np
import pytest

from tests.data.studies import SPEC, SUBJECTS, VISITS, build, with_formula

PLAIN = SPEC.partition("  subjects:")[0] + (
    "  visits: {file: visits.csv, id: id, time: x}\n"
    'endpoints: {e: {family: gaussian, formula: "FORMULA"}}\n'
)


def trajectory(folder, formula, visits):
    cohort = build(folder, spec=PLAIN.replace("FORMULA", formula), visits=visits)
    return pickle.loads(pickle.dumps(cohort)).endpoints[0].trajectory


# R 4.2: predict(BASIS, c(-1, 0.7, 4, 12)), with x <- c(0, 0, 0.5, 1, 1, 2, 3.5, 5, 8, 10)
BASES = {
    "poly(x, 3)": [
        [-0.388455488, 0.686523455, -1.211338467],
        [-0.227388578, 0.083778822, 0.093212682],
        [0.085270717, -0.482915801, 0.088909078],
        [0.843232644, 1.448845874, 3.194931303],
    ],
    "poly(log(x + 2), degree = 2, raw = FALSE)": [
        [-0.736062276, 2.157470609],
        [-0.225672583, -0.078923565],
        [0.18464644, -0.360975931],
        [0.620036647, 0.817193386],
    ],
    "poly(x, 2, raw = TRUE)": [[-1, 1], [0.7, 0.49], [4, 16], [12, 144]],
    "ns(x, 3)": [
        [0.221872224, -0.529079919, 0.307207695],
        [-0.136140274, 0.348011422, -0.202071148],
        [0.354209293, 0.476057129, -0.199497192],
        [-0.565337001, 0.425034388, 1.140302613],
    ],
    "ns(x, knots = c(2, 4), Boundary.knots = c(1, 9))": [
        [0.492797558, -1.18271414, 0.689916581],
        [0.073919634, -0.177407121, 0.103487487],
        [0.293619119, 0.509599829, -0.249647519],
        [-0.944954128, 0.467889908, 1.47706422],
    ],
    "ns(x, 1)": [[-0.080178373], [0.056124861], [0.32071349], [0.962140471]],
    "bs(x, df = 5)": [
        [-8.224489796, 1.253061224, -0.028571429, 0, 0],
        [0.679, 0.2842, 0.0098, 0, 0],
        [0, 0.369230769, 0.498619329, 0.131694735, 0.000455166],
        [0, -0.013675214, 0.255036891, -1.477592902, 2.236231224],
    ],
    "bs(x, degree = 1, knots = 2)": [[-0.5, 0], [0.35, 0], [0.75, 0.25], [-0.25, 1.25]],
}


@pytest.mark.parametrize("basis", BASES)
def test_bases_agree_with_r_inside_and_outside_their_boundary(tmp_path, basis):
    rows = (f"{i},{x},{i}\n" for i, x in enumerate([0, 0, 0.5, 1, 1, 2, 3.5, 5, 8, 10]))
    built = trajectory(tmp_path, f"y ~ {basis}", "id,x,y\n" + "".join(rows))
    fixed = built.design(np.zeros(4, np.intp), np.array([-1, 0.7, 4, 12])).fixed
    assert fixed[:, 1:] == pytest.approx(np.array(BASES[basis]), abs=1e-8)
    assert built.fixed_names[1] == f"{basis}[1]"


# R 4.2: colnames(model.matrix(FORMULA, d)),
# with d <- expand.grid(a = c("p", "q", "r"), b = c("u", "v"), x = 1:3)
CONTRASTS = {
    "a*b": "Intercept aq ar bv aq:bv ar:bv",
    "0+a+b": "ap aq ar bv",
    "x:a": "Intercept x:ap x:aq x:ar",
    "a/x": "Intercept aq ar ap:x aq:x ar:x",
    "x+x:a+b": "Intercept x bv x:aq x:ar",
    "(a+b+x)^2-a:b": "Intercept aq ar bv x aq:x ar:x bv:x",
    "b:x+a*x": "Intercept aq ar x bv:x x:aq x:ar",
    "0+x+a:b": "x ap:bu aq:bu ar:bu ap:bv aq:bv ar:bv",
}


@pytest.mark.parametrize("terms", CONTRASTS)
def test_contrasts_are_those_of_r(tmp_path, terms):
    grid = list(product("rqp", "uv", (1, 2, 3)))
    visits = "id,a,b,x,y\n" + "".join(f"{i},{a},{b},{x},{i}\n" for i, (a, b, x) in enumerate(grid))
    built = trajectory(tmp_path, f"y ~ {terms}", visits)
    names = CONTRASTS[terms].split()
    assert [name.replace("[", "").replace("]", "") for name in built.fixed_names] == names
    fixed = built.design(np.arange(18), np.array([x for _, _, x in grid], float)).fixed
    for row, (a, b, x) in zip(fixed, grid, strict=True):
        value = {"Intercept": 1, "x": x, f"a{a}": 1, f"b{b}": 1}
        assert row.tolist() == [np.prod([value.get(p, 0) for p in n.split(":")]) for n in names]


def test_transformations_offsets_and_a_chosen_reference(tmp_path):
    formula = "y ~ I(t^2 + 1) + C(site, ref = 'south') + offset(log(age)) + offset(sqrt(t))"
    built = build(tmp_path, spec=with_formula(formula)).endpoints[0].trajectory
    rows = built.design(np.array([3, 1]), np.array([4.0, 9.0]))
    assert built.fixed_names == ("Intercept", "I(t^2 + 1)", "C(site)[north]")
    assert rows.fixed.tolist() == [[1, 17, 1], [1, 82, 0]]
    assert rows.offset == pytest.approx([np.log(70) + 2, np.log(61) + 3])
    assert rows.random.tolist() == [[1], [1]]


def test_a_changing_covariate_is_carried_forward(tmp_path):
    subjects = SUBJECTS.replace("note", "dose").replace(",d\n", ",7\n")
    cohort = build(tmp_path, spec=with_formula("y ~ dose"), subjects=subjects, visits=VISITS)
    built = cohort.endpoints[0].trajectory
    rows = built.design(np.array([0, 0, 0, 1, 2, 2, 3]), np.array([2.99, 3, 9, 1, 1, 1.5, 2]))
    assert rows.fixed[:, 1].tolist() == [10, 20, 20, 5, 0, 5, 7]
    assert built.breaks.tolist() == [[3], [np.inf], [1.5], [np.inf]]
    assert list(cohort.carried_forward) == ["dose"]


def test_a_step_in_time_is_a_break(tmp_path):
    cohort = build(tmp_path, spec=with_formula("y ~ I(t > 0.5) + I(age / 50 < t)"))
    expected = [[0.5, age / 50] for age in (50.5, 61, 47, 70)]
    assert cohort.endpoints[0].trajectory.breaks.tolist() == expected
    assert not cohort.carried_forward
