import pytest
from hypothesis import given
from hypothesis import strategies as st

from gaedist import UserError
from gaedist.api.settings import Layers
from gaedist.config import flatten
from gaedist.training.settings import RunConfig


def load_config(config, assignments):
    return RunConfig.of(*Layers(config, assignments).rest)


@pytest.mark.parametrize(
    ("assignment", "message"),
    [
        ("train.epoch=3", "Did you mean 'train.epochs'"),
        ("epochs=3", "Did you mean 'train.epochs'"),
        ("modle.k=3", "Did you mean 'model.k'"),
        ("model.name=resgea", "Did you mean 'resgae'"),
        ("model.k=0", "'model.k' cannot be 0"),
        ("model.l2=.nan", "finite"),
        ("tables.placement=shard", "'replicated' or 'sharded'"),
        ("train=3", "is a section"),
        ("model.k", "KEY=VALUE"),
    ],
)
def test_a_mistake_is_named_with_its_fix(assignment, message):
    with pytest.raises(UserError, match=message):
        load_config(None, [assignment])


def test_the_value_of_an_unknown_key_is_not_repeated():
    with pytest.raises(UserError) as caught:
        load_config({"aws_secret": "hunter2"}, [])

    assert "aws_secret" in str(caught.value) and "hunter2" not in str(caught.value)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_assignments_win_over_a_file_however_it_was_saved(encoding, tmp_path):
    (tmp_path / "c.yaml").write_bytes(
        "# λ\r\nModel: MF\r\ntrain:\r\n  lr: 1e-3\r\n  epochs: 5\r\n".encode(encoding)
    )

    config = load_config(tmp_path / "c.yaml", ["train.epochs=2", "model.k=8"])

    assert (config.model.name, config.model.k, config.train.lr, config.train.epochs) == ("mf", 8, 0.001, 2)


def test_a_repeated_section_is_refused_rather_than_half_read(tmp_path):
    (tmp_path / "c.yaml").write_text("train: {lr: 0.1}\nseed: 1\ntrain: {epochs: 2}\n")

    with pytest.raises(UserError, match=r'line 3: found duplicate key "train"\.$'):
        load_config(tmp_path / "c.yaml", [])


def test_yaml_cannot_name_python_objects(tmp_path):
    (tmp_path / "c.yaml").write_text("seed: !!python/name:builtins.len\n")

    with pytest.raises(UserError, match="not valid YAML at line 1"):
        load_config(tmp_path / "c.yaml", [])


KEYS = [key for key, _ in flatten(load_config(None, []).model_dump())]


@given(
    st.lists(
        st.tuples(
            st.sampled_from([*KEYS, "model", "train", "seed.x", ""]), st.text("a1.-[]{}:, ", max_size=5)
        )
    )
)
def test_any_assignments_give_a_config_that_round_trips_or_a_users_error(assignments):
    try:
        config = load_config(None, [f"{key}={value}" for key, value in assignments])
    except UserError as error:
        assert str(error)
    else:
        assert load_config(config.model_dump(), []) == config


def test_the_default_of_refit_has_the_identity_of_stored_runs_and_differs_from_both_choices():
    default, *chosen = (RunConfig.of({"train.refit": each}).identity() for each in (None, False, True))

    assert default["train.refit"] is False and default not in chosen
