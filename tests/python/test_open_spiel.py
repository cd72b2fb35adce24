"""OpenSpiel's games, against their own returns."""

import numpy as np
import pyspiel
import pytest
from host_support import Table, make
from reprise.v1.environment_pb2 import COMMAND_LAST_STEP
from reprise.v1.tensor_pb2 import STANDING_RUNNING, STANDING_TERMINATED, STANDING_WAITING


@pytest.mark.parametrize(
    ("name", "turn_based", "competitive"),
    [
        ("kuhn_poker(players=3)", True, True),
        ("tiny_hanabi", True, False),
        ("hanabi", True, False),
        ("lewis_signaling", True, False),
        ("mancala", True, True),
        ("goofspiel(num_cards=4)", False, True),
        ("coop_box_pushing", False, False),
        ("blackjack", False, False),
        ("2048", False, False),
    ],
)
def test_rewards_sum_to_the_returns(name, turn_based, competitive):
    game = make(f"openspiel:{name}")
    states = []

    class Watched:
        def __getattr__(self, name):
            return getattr(game, name)

        def new_initial_state(self):
            states.append(game.new_initial_state())
            return states[-1]

    table = Table(Watched())
    assert (table.spec.turn_based, table.spec.competitive) == (turn_based, competitive)
    for _ in range(8):
        earned = np.zeros(game.num_players())
        while not table.over:
            if turn_based:
                mover = states[-1].current_player()
                assert table.standings.pop(mover) == STANDING_RUNNING
                assert set(table.standings) == {STANDING_WAITING}
                table.standings.insert(mover, STANDING_RUNNING)
                assert np.flatnonzero(table.legal[mover]).tolist() == states[-1].legal_actions()
            earned += table.step().rewards
        assert set(table.standings) == {STANDING_TERMINATED}
        np.testing.assert_allclose(earned, states[-1].returns(), atol=1e-4)
        table.reset()


def deals(seed):
    table = Table(make("openspiel:kuhn_poker"), seed)
    return [int(table.reset().seen["observation"][0, 2:5].argmax()) for _ in range(600)]


def test_chance_follows_the_seed_and_the_odds():
    assert deals(1) == deals(1) != deals(2)
    np.testing.assert_allclose(np.bincount(deals(1)), 200, atol=40)


def test_a_player_of_a_hidden_game_sees_its_information_state():
    table = Table(make("openspiel:kuhn_poker"))
    assert table.seen["observation"].shape[1:] == tuple(
        pyspiel.load_game("kuhn_poker").information_state_tensor_shape()
    )


def test_arguments_outrank_the_game_string():
    assert Table(make("openspiel:kuhn_poker(players=3)", args={"players": {"integer": 4}})).spec.agent_count == 4


def test_the_step_limit_shows_the_board_to_the_next_player():
    table = Table(make("openspiel:tic_tac_toe")).step(4, 0, command=COMMAND_LAST_STEP)
    assert table.standings == [STANDING_WAITING, STANDING_RUNNING]
    assert table.seen["observation"][1, 0, 1, 1] == 0, "the centre is no longer empty"


def test_there_is_no_global_state():
    assert not Table(make("openspiel:matrix_pd"), wants_state=True).spec.HasField("state")
