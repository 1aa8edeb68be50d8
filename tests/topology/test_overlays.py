"""An overlay that a topology file generates."""

import pytest

from netemu import InputError


@pytest.mark.parametrize(
    "choice", [{"only": "a,c,e,g"}, {"largest": True}, {"only": "a,c,d,e,x", "largest": True}]
)
@pytest.mark.parametrize("overlay", ["ring", "star", "regular:degree=2"])
def test_an_overlay_in_the_file_is_that_of_the_flag(load, overlay, choice):
    edges = "edges: [[a, b], [b, c], [c, d], [d, e], [e, f], [f, g], [x, y]]\n"
    in_file = load(f"{edges}overlay: {overlay}\n", **choice)
    assert in_file == load(edges, overlay=overlay, **choice)
    assert len(in_file.components) == 1


def test_weights_are_checked_against_a_generated_overlay(load):
    text = "edges: [[a, b], [b, c]]\noverlay: star\nweights: {a: {c: 1/4}, c: {a: 1/2}}\n"
    assert load(text, only="a,c").weights(0) == {0: 0.75, 2: 0.25}
    with pytest.raises(InputError, match="weights of a: none is given for b"):
        load(text)
