"""What the commands show a person."""

from tests.review.helpers import rows, shown


def test_a_person_gets_the_latest_orders_and_is_told_of_the_rest(traded):
    everything = shown(traded, "orders", "--all").splitlines()
    *latest, hint = shown(traded, "orders").splitlines()
    assert len(everything) - 1 == len(rows(traded, "orders")) > 30
    assert [line.split() for line in latest[1:]] == [line.split() for line in everything[-30:]]
    assert "--all" in hint
