from hypothesis import given
from hypothesis import strategies as st

from lenstune.cluster.seats import Node, Seat, plan_seats


def test_half_of_sixteen_cores_share_one_gpu_and_the_others_work_too():
    seats = plan_seats([Node("plain", 4, 0), Node("card", 16, 1)], 20)
    on_cpus = [Seat(1, 0, "plain")] * 4 + [Seat(1, 0, "card")] * 8
    assert seats == [Seat(1, 0.125, "card")] * 8 + on_cpus


@given(
    st.lists(st.tuples(st.integers(1, 40), st.integers(0, 4)), min_size=1, max_size=4),
    st.integers(1, 200),
    st.sampled_from([0, 0.3, 1]),
)
def test_every_worker_has_a_seat_that_ray_can_grant_whatever_the_gpus(sizes, count, asked):
    nodes = [Node(f"node {n}", *size) for n, size in enumerate(sizes)]
    seats = plan_seats(nodes, count, asked)
    assert len(seats) == count
    assert any(seat.gpu for seat in seats) == any(node.gpus for node in nodes)
    for node in nodes:
        own = [seat for seat in seats if seat.node == node.id]
        assert sum(seat.core for seat in own) <= node.cores + 1e-9
        if shares := [seat.gpu for seat in own if seat.gpu]:
            assert len(shares) <= node.gpus * int(1 / max(shares) + 1e-9)
